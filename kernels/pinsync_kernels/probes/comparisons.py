"""Lets a rehearsed test carry on past its checks of made-up values, and past no others."""

import ast
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import TestCase

import pytest
import torch.testing
from _pytest.assertion import rewrite

from pinsync_kernels.harness import patches
from pinsync_kernels.probes.dataflow import rests_on_a_guess

_IS_EXCUSED = f"__import__({__name__!r}, fromlist=['_']).is_excused()"
_TEST_CASE_CHECKS = (
    *("assertTrue", "assertFalse", "assertEqual", "assertNotEqual", "assertAlmostEqual"),
    *("assertLess", "assertLessEqual", "assertGreater", "assertGreaterEqual", "fail"),
)
_NUMPY_CHECKS = ("assert_allclose", "assert_array_equal", "assert_array_almost_equal")


def is_excused() -> bool:
    """Called by an `assert` whose condition is false."""
    return rests_on_a_guess(sys._getframe(1))


@contextlib.contextmanager
def void_comparisons(root: Path) -> Iterator[None]:
    """Their arguments are still evaluated, since that is often where the kernel is called."""
    with contextlib.ExitStack() as undo:

        def make_lenient(owner: object, *names: str) -> None:
            patches.replace_all(undo, owner, {n: _lenient(getattr(owner, n)) for n in names})

        make_lenient(TestCase, *_TEST_CASE_CHECKS)
        make_lenient(torch.testing, "assert_close")
        make_lenient(pytest, "fail")
        undo.enter_context(
            patches.after_import(
                "numpy.testing", lambda: make_lenient(sys.modules["numpy.testing"], *_NUMPY_CHECKS)
            )
        )
        softening = functools.partial(_rewrite_softly, root, rewrite.rewrite_asserts)
        patches.replace_all(undo, rewrite, {"rewrite_asserts": softening})
        hook = rewrite.AssertionRewritingHook
        helpers_too = {
            "_early_rewrite_bailout": _unless_a_helper(hook._early_rewrite_bailout),
            "_should_rewrite": _also_helpers(root, hook._should_rewrite),
        }
        patches.replace_all(undo, hook, helpers_too)
        yield


def _lenient(check: Callable[..., None]) -> Callable[..., None]:
    def check_unless_made_up(*args: Any, **kwargs: Any) -> None:
        try:
            check(*args, **kwargs)
        except (AssertionError, pytest.fail.Exception):
            if not rests_on_a_guess(sys._getframe(1)):
                raise

    functools.update_wrapper(check_unless_made_up, check)
    vars(check_unless_made_up).update(Exception=pytest.fail.Exception)
    return check_unless_made_up


def _may_hold_checks(module: str) -> bool:
    """pytest rewrites only the tests' own files, and suites keep their checks in helpers."""
    return any(word in module for word in ("test", "util", "helper", "common"))


def _unless_a_helper(bail_out: Callable[..., bool]) -> Callable[..., bool]:
    return lambda hook, name, state: not _may_hold_checks(name) and bail_out(hook, name, state)


def _also_helpers(root: Path, should_rewrite: Callable[..., bool]) -> Callable[..., bool]:
    def should_rewrite_helpers_too(hook: object, name: str, file: str, state: object) -> bool:
        is_own = Path(file).is_relative_to(root) and "site-packages" not in Path(file).parts
        return (is_own and _may_hold_checks(name)) or should_rewrite(hook, name, file, state)

    return should_rewrite_helpers_too


def _rewrite_softly(
    root: Path,
    as_usual: Callable[..., None],
    tree: ast.Module,
    source: bytes,
    path: str,
    *rest: Any,
) -> None:
    if not Path(path).is_relative_to(root):
        as_usual(tree, source, path, *rest)
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            excuse = ast.parse(_IS_EXCUSED, mode="eval").body
            for part in ast.walk(excuse):
                ast.copy_location(part, node.test)
            node.test = ast.copy_location(ast.BoolOp(ast.Or(), [node.test, excuse]), node.test)
