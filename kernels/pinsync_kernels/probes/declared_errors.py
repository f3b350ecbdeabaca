"""Tells the ledger of the errors that a test says it expects."""

import contextlib
import unittest
from collections.abc import Iterator
from typing import Any

import pytest

from pinsync_kernels.harness import ledger, patches


@contextlib.contextmanager
def noting_expected_errors() -> Iterator[None]:
    expecters = (pytest.raises(Exception), unittest.TestCase().assertRaises(Exception))
    kinds: list[Any] = [type(each) for each in expecters]
    with contextlib.ExitStack() as undo:
        for kind in kinds:
            patches.replace_all(undo, kind, {"__exit__": _noting(kind.__exit__)})
        yield


def _noting(leave: Any) -> Any:
    def leave_and_note(
        expecter: object, kind: Any, error: BaseException | None, trace: Any
    ) -> bool:
        was_expected = bool(leave(expecter, kind, error, trace))
        if was_expected and error:
            ledger.current().expected(error)
        return was_expected

    return leave_and_note
