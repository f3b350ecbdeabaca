"""Notes each time that the program reads a made-up value, which limits what its outcome means."""

import ast
import sys
from collections.abc import Callable, Sequence
from types import FrameType

from pinsync_kernels.harness import ledger, source
from pinsync_kernels.harness.messages import is_machinery, place_of_caller

_CHECKERS = ("assert", "_assert")


def note_guess(*, is_size: bool = False, is_truth: bool = False) -> None:
    """A size is an integer or a shape, which may go into a kernel's settings."""
    book = ledger.current()
    frames = list(source.callers(sys._getframe(1)))
    _note_lines(frames)
    if _is_only_checked(frames):
        return
    book.has_guessed_size |= is_size
    if is_size or is_truth or _decides_a_branch(frames):
        book.steered(place_of_caller())


def note_read() -> None:
    """For values that are taken to be known. A kernel may have changed them all the same.

    That is too unlikely to doubt a compile for, and too likely to fail a test's check by.
    """
    if ledger.current().launch_count:
        _note_lines(list(source.callers(sys._getframe(1))))


def _note_lines(frames: Sequence[FrameType]) -> None:
    ledger.current().lines_with_guesses.update((f.f_code.co_filename, f.f_lineno) for f in frames)


def watched_timing(
    _step: object,
    fn: Callable[[], object],
    *_args: object,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **_options: object,
) -> float | list[float]:
    """In place of a compiler's `do_bench`. There is nothing to time, so one call is enough."""
    fn()
    note_guess()
    if quantiles and len(quantiles) > 1:
        return [1.0] * len(quantiles)
    return [1.0] if return_mode == "all" else 1.0


def _is_only_checked(frames: Sequence[FrameType]) -> bool:
    """By the innermost code that is the program's own. A kernel may be called inside an assert."""
    for frame in frames:
        if frame.f_code.co_name.startswith(_CHECKERS):
            return True
        if not is_machinery(frame.f_code.co_filename):
            return isinstance(_statement(frame), ast.Assert)
    return False


def _decides_a_branch(frames: Sequence[FrameType]) -> bool:
    own = next((frame for frame in frames if not is_machinery(frame.f_code.co_filename)), None)
    statement = own and _statement(own)
    if statement is None:
        return False
    choices = (node for node in ast.walk(statement) if isinstance(node, ast.IfExp | ast.Compare))
    return isinstance(statement, ast.If | ast.While) or any(choices)


def _statement(frame: FrameType) -> ast.stmt | None:
    statements = source.statements_at(frame.f_code.co_filename, frame.f_lineno)
    return statements[-1] if statements else None
