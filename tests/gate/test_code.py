"""What the gate and `compare` make of a change, from the results on both sides of it."""

import pytest

from pinsync.evidence.model import CaseResult

EDIT = ("gemm.py", "x[0] = 1", "x[0] = 2")
SKIPPED = CaseResult("unsupported", error="skipped: no", gap="skipped: no")
NO_KERNEL = CaseResult("unsupported", error="it uses no kernel")


def test_an_edit_names_the_kernel_that_it_leaves_unproven(repository):
    run = repository.prove().commit().edit(*EDIT).run("check", "--format=concise")

    assert run.code == 0
    assert "gemm.py:4:1: warning[unproven-kernels]: this change leaves 1 kernel" in run.out
    assert "unproven: gemm\n" in run.out


def test_the_report_gives_each_changed_kernels_figures(repository):
    repository.prove().commit().edit(*EDIT)
    repository.prove(gemm=repository.built("gemm", "bb", registers=40, spill_bytes=16))

    gate = repository.run("check", "--format=markdown")
    compared = repository.run("compare", "--no-compile")

    assert gate.code == compared.code == 0
    assert "| gemm | sm\\_100 | changed | 32 → 40 | 1,024 of 232,448 | 0 → 16 |" in gate.out
    assert "| norm |" not in gate.out
    assert "Warning: the stack frame of gemm grows from 0 to 16 bytes on sm_100." in compared.out
    assert repository.new_findings() == (0, ["new-spill warning"])


def test_with_nothing_changed_the_report_is_one_line(repository):
    repository.prove().commit().write({"README.md": "Words."})

    assert repository.run("compare").out == "Machine code: no change in 2 kernels.\n"


def test_a_new_kernel_that_no_test_reaches_is_named(repository):
    more = "\n\n@cute.kernel\ndef spare(x):\n    x[0] = 3\n\n\n@cute.kernel"
    repository.prove().commit().edit("gemm.py", "\n\n@cute.kernel", more).prove()

    assert "reached by no test: spare." in repository.run("check").out
    assert repository.run("check", "--format=json").json["unreached_kernels"] == ["gemm.py:spare"]


def test_a_comment_and_a_moved_file_edit_no_kernel(repository):
    repository.commit().edit("gemm.py", "x[0] = 1", "# Why.\n    x[0] = (1)")
    (repository.root / "gemm.py").rename(repository.root / "product.py")

    assert repository.new_findings() == (0, [])


def result_named(repository, name):
    return {
        "clean": repository.built("gemm"),
        "failed": repository.failed("gemm"),
        "failed otherwise": repository.failed("gemm", "bang"),
        "cut short": repository.built("gemm", gap="cut short"),
        "swallowing": repository.built("gemm", gap="caught", caught=("boom",)),
        "skipped": repository.reading("gemm", SKIPPED),
        "no kernel": repository.reading("gemm", NO_KERNEL),
    }[name]


@pytest.mark.parametrize(
    ("before", "after", "of_edit", "of_bump"),
    [
        ("clean", "clean", None, None),
        ("clean", "failed", "new-failure", "failed-pair"),
        ("clean", "cut short", "new-gap", "new-gap"),
        ("clean", "skipped", "new-gap", "new-gap"),
        ("clean", "no kernel", "lost-kernel", "lost-kernel"),
        ("cut short", "cut short", None, None),
        ("cut short", "swallowing", "new-gap", "new-gap"),
        ("cut short", "skipped", "lost-kernel", "lost-kernel"),
        ("failed", "failed", None, None),
        ("failed", "failed otherwise", "new-failure", None),
    ],
)
@pytest.mark.parametrize("is_bump", [False, True])
def test_only_what_is_new_blocks(repository, before, after, of_edit, of_bump, is_bump):
    repository.prove(gemm=result_named(repository, before)).commit()
    repository.bump() if is_bump else repository.edit(*EDIT)
    repository.prove(gemm=result_named(repository, after))

    code, findings = repository.new_findings()

    rule = of_bump if is_bump else of_edit
    errors = [each for each in findings if each.endswith("error")]
    assert (code, errors) == ((1, [f"{rule} error"]) if rule else (0, []))


def test_a_case_that_could_not_decide_is_a_gap_like_any_other(repository):
    repository.prove(undecided=["gemm"]).commit().bump().prove(undecided=["gemm"])
    assert "1 gap that the base had too: t/test_gemm on sm_100." in repository.run("check").out
    assert repository.new_findings()[0] == 0
    assert repository.new_findings("--require=compiled")[0] == 1

    repository.prove(undecided=["gemm", "norm"])
    assert "new-gap error" in repository.new_findings()[1]


def test_a_bump_with_a_gap_needs_a_base_that_is_known_to_have_had_it(repository):
    repository.commit().bump().prove(gemm=repository.built("gemm", gap="cut short"))

    assert repository.new_findings() == (1, ["new-gap error"])


def test_a_failure_with_no_inputs_is_not_taken_for_the_bases(repository):
    repository.commit().edit(*EDIT).prove(gemm=CaseResult("failed", "crash", "it crashed"))

    assert repository.new_findings() == (1, ["new-failure error"])


def test_a_new_test_for_another_gpu_only_warns(repository):
    repository.prove().commit().edit(*EDIT).prove(hopper=repository.reading("gemm", SKIPPED))

    assert repository.new_findings() == (0, ["new-gap warning"])


def test_a_file_that_is_now_skipped_whole_is_a_gap_of_each_of_its_tests(repository):
    test = {"k.py::test_gemm": repository.built("gemm")}
    repository.prove(without=["gemm"], **test).commit().edit(*EDIT)
    repository.prove(without=["gemm"], **{"k.py": repository.reading("gemm", SKIPPED)})

    assert repository.new_findings() == (1, ["new-gap error"])


def test_a_deleted_kernel_is_no_loss(repository):
    repository.prove().commit().write({"gemm.py": ""})
    repository.prove(gemm=repository.reading("gemm", NO_KERNEL))

    assert repository.new_findings() == (0, [])
