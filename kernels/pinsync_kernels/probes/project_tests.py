"""Runs a repository's tests in this process, where the harness watches the compiler."""

import traceback
from collections.abc import Generator, Sequence
from typing import Any
from unittest import mock

import pytest
import torch.testing

from pinsync_kernels.api import Unsupported
from pinsync_kernels.harness import compiler
from pinsync_kernels.harness.blame import PACKAGES, Inconclusive, WrongNumbers
from pinsync_kernels.harness.messages import describe
from pinsync_kernels.harness.no_gpu import NO_VALUES

# A repository's own options may start other processes, or write reports into its tree.
OPTIONS = ("--override-ini=addopts=", "-p", "no:cacheprovider", "--capture=no", "--exitfirst")


def run_tests(selection: Sequence[str], launches: bool) -> tuple[()]:
    """Returns if tests that used kernels passed, and otherwise raises the reason."""
    observer = Observer(launches)
    compare = torch.testing.assert_close if launches else mock.Mock()
    with (
        mock.patch.object(torch.testing, "assert_close", compare),
        mock.patch.dict("os.environ", PYTEST_ADDOPTS=""),
    ):
        code = pytest.main([*OPTIONS, *selection], plugins=[observer])
    if observer.errors:
        raise observer.errors[0]
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise Inconclusive(f"pytest could not run {' '.join(selection)}: see the log")
    if observer.proofs:
        return ()
    if observer.passes:
        raise Inconclusive("no passing test used a CuTe DSL kernel")
    if observer.skips:
        raise Unsupported(f"every test was skipped: {observer.skips[0]}")
    raise Inconclusive(f"{' '.join(selection)} selects no test")


class Observer:
    """A pytest plugin that keeps the exceptions themselves, so that blame can be placed."""

    def __init__(self, launches: bool) -> None:
        self.launches = launches
        self.errors: list[BaseException] = []
        self.skips: list[str] = []
        self.passes = 0
        # Passes that involved a kernel.
        self.proofs = 0
        self._uses_before = 0
        # A library compiles once for many parameters, so tests are known here without theirs.
        self._reached_kernel: set[str] = set()

    def pytest_runtest_logstart(self) -> None:
        self._uses_before = compiler.kernel_uses()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except NO_VALUES as error:
            # Fake tensors have no values, so the test can go no further.
            if not self._has_reached_kernel(item):
                raise Inconclusive(
                    f"{item.nodeid} reads a tensor's values before any kernel, which needs a GPU"
                ) from error
        except (AssertionError, pytest.fail.Exception) as error:
            if self.launches and self._used_kernel() and _is_a_tests_check(error):
                raise WrongNumbers(f"{item.nodeid}: {describe(error)}") from error
            raise
        else:
            self._has_reached_kernel(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.pytest_collectreport(report)
        if report.passed and report.when == "call":
            self.passes += 1
            self.proofs += self._used_kernel()

    def pytest_collectreport(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.skipped:
            reason = (
                report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
            )
            self.skips.append(reason.removeprefix("Skipped: "))

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo:
            error = call.excinfo.value
            wrapped = isinstance(error, pytest.Collector.CollectError) and error.__cause__
            self.errors.append(wrapped or error)

    def _used_kernel(self) -> bool:
        return compiler.kernel_uses() > self._uses_before

    def _has_reached_kernel(self, item: pytest.Item) -> bool:
        test = item.nodeid.partition("[")[0]
        if self._used_kernel():
            self._reached_kernel.add(test)
        return test in self._reached_kernel


def _is_a_tests_check(error: BaseException) -> bool:
    """As opposed to an assertion that a library or a kernel makes about its arguments."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return not any(module.partition(".")[0] in PACKAGES for module in modules)
