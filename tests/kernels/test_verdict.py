"""From a ledger to an outcome."""

import contextlib
import sys

import pytest

from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.cubin import read_cubin
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.limits import Launch
from pinsync_kernels.harness.verdict import cut_short, verdict
from pinsync_kernels.outcome import Outcome
from pinsync_kernels.targets import TARGETS
from tests.kernels.fake_compiler import build, cubin
from tests.kernels.test_blame import inside

HERE = "tests/kernels/test_verdict.py"
H100 = TARGETS["sm_90"]
TOO_MUCH = H100.shared_memory_bytes + 1


@pytest.fixture(autouse=True)
def book(tmp_path):
    return ledger.open_ledger(H100, tmp_path / "kept")


@pytest.fixture
def outcome(request):
    def outcome(ending="compiled"):
        events = ledger.current().events()
        return verdict(Outcome(ending), events, H100, root=request.config.rootpath)

    return outcome


def sound():
    pass


def broken():
    pass


def swallowing(action):
    with contextlib.suppress(RuntimeError):
        action()


def test_each_build_under_one_name_has_a_digest_and_is_kept_by_it(outcome, tmp_path):
    first, second = cubin(), cubin(code=b"\2" * 16)
    for output in (first, first, second):
        build(sound, output)
    code = outcome().code
    assert code == {"sound": read_cubin(first).digest, "sound#2": read_cubin(second).digest}
    kept = {file.name: file.read_bytes() for file in (tmp_path / "kept").iterdir()}
    assert kept == {f"{code['sound']}.cubin": first, f"{code['sound#2']}.cubin": second}


def test_a_cache_that_cannot_be_written_costs_no_verdict(outcome, tmp_path):
    (tmp_path / "kept").touch()
    build(sound)
    assert outcome().verdict == "compiled"


@pytest.mark.parametrize(
    ("ending", "names"), [("compiled", ["sound"]), ("failed", ["broken", "sound"])]
)
def test_a_kernel_that_did_not_compile_shares_only_in_a_failure(outcome, ending, names):
    build(sound)
    swallowing(lambda: build(broken, RuntimeError()))
    assert outcome(ending).definitions == tuple(f"{HERE}:{name}" for name in names)


def test_a_kernel_whose_only_launch_was_refused_is_not_proven(outcome):
    build(sound)()
    swallowing(build(broken, cubin(code=b"\2" * 16), shared_bytes=TOO_MUCH))
    found = outcome()
    assert found.definitions == (f"{HERE}:sound",)
    assert "broken asks for 232,449 bytes of shared memory, and sm_90 allows 232,448" in found.gap
    assert f"test_verdict.py:{broken.__code__.co_firstlineno})" in found.caught[0]


def test_a_case_that_built_nothing_is_no_pass(outcome):
    assert (outcome().verdict, outcome().error) == ("inconclusive", "no kernel was compiled")


@pytest.mark.parametrize(("has_raised", "expected"), [(True, "failed"), (False, "inconclusive")])
def test_an_error_after_a_caught_failure_is_that_failure(outcome, book, has_raised, expected):
    swallowing(build(broken, shared_bytes=TOO_MUCH))
    book.end_part(has_raised=has_raised)
    assert outcome("inconclusive").verdict == expected


def test_a_launch_is_listed_with_what_it_asked_for(outcome):
    build(sound, shared_bytes=4096)(grid=(7, 2, 1), block=(128, 1, 1))
    found = outcome()
    asked = {"grid": (7, 2, 1), "block": (128, 1, 1), "cluster": (1, 1, 1), "shared_bytes": 4096}
    assert found.launches == ({"kernel": "sound", **asked},)
    assert (found.figures["shared_bytes"], found.figures["threads"]) == (4096, 128)


@pytest.mark.parametrize(
    ("sizes", "expected"), [([TOO_MUCH], "failed"), ([TOO_MUCH, 8], "compiled")]
)
def test_a_kernel_that_is_never_called_is_held_to_what_its_code_shows(outcome, sizes, expected):
    for number, size in enumerate(sizes):
        build(sound, cubin(code=bytes([number + 1])), shared_bytes=size)
    assert outcome().verdict == expected
    assert outcome().left_out == ("sound was built and never launched",)


def test_a_breach_after_a_guessed_size_blames_nobody(outcome, book):
    book.has_guessed_size = True
    build(sound, shared_bytes=TOO_MUCH)
    assert outcome().verdict == "inconclusive"


@pytest.mark.parametrize(
    ("sizes", "is_a_gap"), [([TOO_MUCH, 8], False), ([8, TOO_MUCH], False), ([TOO_MUCH], True)]
)
def test_an_autotuner_may_drop_a_configuration_if_it_keeps_another(outcome, sizes, is_a_gap):
    def tune():
        for size in sizes:
            swallowing(build(sound, shared_bytes=size))

    inside("library.autotuner", tune)()
    inside("library.autotuner", build(broken))()
    assert bool(outcome().gap) == is_a_gap


def test_a_test_that_is_killed_keeps_what_it_had_built(book, request):
    assert cut_short("slow", book.events(), H100, None).verdict == "inconclusive"
    build(sound)()
    found = cut_short("slow", book.events(), H100, request.config.rootpath)
    assert (found.gap, found.definitions) == ("cut short: slow", (f"{HERE}:sound",))


def test_a_kernel_from_a_cache_is_a_gap(outcome, book):
    build(sound)()
    book.launched(Launch(read_cubin(cubin(code=b"\3")).kernels[0], (1, 1, 1), (32, 1, 1)))
    assert "not built here" in outcome().gap


def test_namesakes_are_numbered_in_their_order(tmp_path):
    file = tmp_path / "k.py"
    file.write_text("if a:\n    @jit\n    def k(): pass\nelse:\n    @jit\n    def k(): pass\n")
    labels = [Definition(file, "k", line).label(tmp_path) for line in (2, 3, 5, 6)]
    assert labels == ["k.py:k#1", "k.py:k#1", "k.py:k#2", "k.py:k#2"]


@pytest.mark.parametrize(
    ("file", "label"),
    [
        ("python/server/gemm.py", "python/server/gemm.py"),
        (".venv/site/quack/gemm.py", "quack/gemm.py"),
        (".venv/site/dsl/packages/cutlass/gemm.py", "dsl/packages/cutlass/gemm.py"),
    ],
)
def test_paths_are_from_the_repository_or_from_site_packages(tmp_path, monkeypatch, file, label):
    (tmp_path / ".venv/site/quack-1.dist-info").mkdir(parents=True)
    folders = ("python", ".venv/site", ".venv/site/dsl/packages")
    monkeypatch.setattr(sys, "path", [str(tmp_path / folder) for folder in folders])
    assert Definition(tmp_path / file, "Gemm.kernel").label(tmp_path) == f"{label}:Gemm.kernel"
