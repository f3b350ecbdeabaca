"""`--only-new` fails for what a change brought, wherever the old faults have moved to."""

import pytest

from pinsync.report.markdown import cut_to_fit
from tests.support.checkout import commit, git, pins

ROOT, PART = "requirements.txt", "part/requirements.txt"
GOOD = pins("4.6.2", "0.6.4")
LOOSE = "numpy\nscipy\nnvidia-cutlass-dsl>=4.6.0\n"
MISSING = "from cutlass.cute.core import ThrMma\n"
IN_FUNCTION = "import cutlass.cute as cute\n\ndef f():\n    cute.core.ThrMma\n"


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        ({PART: LOOSE}, {PART: f"# A line.\n{LOOSE}"}, []),
        ({PART: LOOSE}, {PART: LOOSE.replace("4.6.0", "4.6.1")}, []),
        ({PART: LOOSE}, {PART: None, "other/requirements-gpu.txt": LOOSE}, []),
        ({PART: LOOSE}, {"copy/requirements.txt": LOOSE}, ["loose-pin copy/requirements.txt:3"]),
        ({PART: LOOSE}, {PART: f"quack-kernels>=0.6\n{LOOSE}"}, [f"loose-pin {PART}:1"]),
        ({PART: "quack-kernels==0.6.1"}, {ROOT: pins("4.8.0", "0.6.5")}, []),
        ({PART: f"{LOOSE[:-1]}  # pinsync: ignore x"}, {PART: LOOSE}, [f"loose-pin {PART}:3"]),
        ({"a.py": MISSING}, {"a.py": None, "b.py": f"\n{MISSING}"}, []),
        ({"a.py": MISSING * 7}, {"b.py": MISSING}, ["missing-name b.py:1"]),
        ({"a.py": IN_FUNCTION}, {"a.py": MISSING}, ["missing-name a.py:1"]),
        ({ROOT: pins("4.6.0", "0.6.3")}, {"README.md": "Words."}, []),
        ({ROOT: pins("4.6.0", "0.6.3")}, {ROOT: pins("4.6.1", "0.6.2")}, [f"known-bad {ROOT}:2"]),
    ],
)
def test_which_errors_are_new(cli, tree, before, after, new):
    root = tree({ROOT: GOOD} | before)
    commit(root)
    for path, text in after.items():
        (root / path).unlink() if text is None else tree({path: text})

    run = cli("check", root, "--base=HEAD", "--only-new", "--format=json")

    errors = [each for each in run.json["findings"] if each["severity"] == "error"]
    assert errors
    assert [f"{f['rule']} {f['path']}:{f['line']}" for f in errors if f["new"]] == new
    assert run.code == bool(new)


def test_one_old_finding_accounts_for_only_one(cli, tree):
    root = tree({ROOT: GOOD, PART: LOOSE})
    commit(root)
    tree({PART: f"{LOOSE}nvidia-cutlass-dsl>=4.6.1\n"})

    run = cli("check", root, "--base=HEAD", "--only-new", "--format=json")

    loose = [(f["line"], f["new"]) for f in run.json["findings"] if f["rule"] == "loose-pin"]
    assert loose == [(3, False), (4, True)]


def test_old_findings_take_one_line_and_the_repository_is_left_as_it_was(cli, tree):
    root = tree({f"app/{ROOT}": GOOD, f"app/{PART}": LOOSE})
    commit(root)
    tree({"app/notes.txt": "Words."})
    index = (root / ".git" / "index").read_bytes()

    run = cli("check", root / "app", "--base=HEAD", "--only-new", "--strict")

    assert run.code == 0
    assert f"Left out: 1 finding that the base had too (loose-pin in {PART}).\n" in run.out
    assert (root / ".git" / "index").read_bytes() == index
    assert git(root, "status", "--porcelain") == "?? app/notes.txt"


def test_the_copy_of_the_base_follows_the_base(cli, tree):
    root = tree({ROOT: GOOD, PART: LOOSE})
    faulty = commit(root)
    (root / PART).unlink()
    repaired = commit(root)
    tree({PART: f"\n{LOOSE}"})

    codes = [cli("check", root, f"--base={base}", "--only-new").code for base in (faulty, repaired)]

    assert codes == [0, 1]


def test_the_root_may_not_take_a_bad_stack_that_only_a_nightly_file_had(cli, tree):
    def project(*pair):
        return f"[project]\nname = 'a'\ndependencies = {pins(*pair).split()}\n"

    bad = project("4.6.0", "0.6.3")
    root = tree({"pyproject.toml": project("4.6.2", "0.6.4"), "pyproject_nightly.toml": bad})
    commit(root)

    assert cli("check", tree({"pyproject.toml": bad}), "--base=HEAD", "--only-new").code == 1


def test_it_needs_a_base(cli, tree):
    run = cli("check", tree({ROOT: GOOD}), "--only-new")

    assert (run.code, "add --base" in run.err) == (2, True)


def test_a_summary_stays_within_githubs_limit():
    summary = cut_to_fit("| é |\n" * 200_000)

    assert len(summary) < 2**20
    assert summary.decode().endswith("| é |\nThis summary was cut to fit; the log has the rest.\n")
