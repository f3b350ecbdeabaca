import pytest

from tests.support.checkout import commit, evidence, git, pins, places

EVIDENCE = "constraints/evidence.json"
ROOT, PART = "requirements.txt", "part/requirements.txt"
# Newer than any release, so that shipped evidence says nothing of them.
OLD, NEW, ONE_SIDED = pins("9.0", "1.0"), pins("9.1", "1.1"), pins("9.1", "1.0")


@pytest.fixture
def gate(cli, tree):
    """Commits `before`, writes `after`, and gives the findings about the change."""

    def run(before, after, folder="."):
        root = tree(before)
        commit(root)
        git(tree(after), "add", "--all")
        found = places(cli("check", root / folder, "--base=HEAD", "--format=json"))
        return [finding for finding in found if "-bump " in finding]

    return run


def test_an_unproven_pair_that_did_not_change_passes(gate):
    assert gate({ROOT: OLD}, {ROOT: f"numpy\n{OLD}"}) == []


def test_a_proven_bump_of_every_copy_passes(gate):
    after = {ROOT: NEW, PART: NEW, EVIDENCE: evidence("9.1,1.1")}

    assert gate({ROOT: OLD, PART: OLD}, after) == []


def test_a_new_pair_without_evidence_is_one_error(cli, tree):
    root = tree({ROOT: OLD})
    commit(root)
    tree({ROOT: NEW, EVIDENCE: evidence("9.1,1.1", targets=["sm_90"])})
    git(root, "add", "--all")

    run = cli("check", root, "--base=main", "--format=json")

    assert (run.code, places(run)) == (1, [f"unproven-bump error {ROOT}:2"])
    assert "on sm_100, sm_103, sm_120" in run.json["findings"][0]["message"]


def test_a_new_pair_needs_the_evidence_of_project_probes_too(gate):
    probe = {"pinsync.toml": 'probes.own.function = "probe.py:cases"', "probe.py": ""}

    found = gate({ROOT: OLD} | probe, {ROOT: NEW, EVIDENCE: evidence("9.1,1.1")})

    assert found == [f"unproven-bump error {ROOT}:2"]


def test_a_one_sided_bump_is_an_error(gate):
    assert f"one-sided-bump error {ROOT}:1" in gate({ROOT: OLD}, {ROOT: ONE_SIDED})


def test_a_one_sided_bump_to_a_proven_pair_is_a_warning(gate):
    after = {ROOT: ONE_SIDED, EVIDENCE: evidence("9.1,1.0")}

    assert gate({ROOT: OLD}, after) == [f"one-sided-bump warning {ROOT}:1"]


def test_a_bare_name_in_a_script_is_no_pin_that_stayed_behind(gate):
    before = {ROOT: "nvidia-cutlass-dsl[cu13]==4.7.1", "ci.sh": "pip install quack-kernels"}

    assert gate(before, {ROOT: "nvidia-cutlass-dsl[cu13]==4.8.0"}) == []


def test_half_a_pair_may_move_alone(gate):
    after = {ROOT: "nvidia-cutlass-dsl[cu13]==9.1", EVIDENCE: evidence("9.1,none")}
    assert gate({ROOT: "nvidia-cutlass-dsl[cu13]==9.0"}, after) == []


@pytest.mark.parametrize(
    "copy", [{PART: OLD}, {"Dockerfile": "RUN pip install quack-kernels==1.0"}]
)
def test_a_bump_of_one_file_is_an_error(gate, copy):
    found = gate({ROOT: OLD} | copy, {ROOT: NEW, EVIDENCE: evidence("9.1,1.1")})

    assert f"one-file-bump error {ROOT}:2" in found


def test_a_bump_of_the_component_alone_is_an_error(gate):
    assert f"one-file-bump error {PART}:1" in gate({ROOT: OLD, PART: OLD}, {PART: NEW})


@pytest.mark.parametrize(
    "other",
    [
        {"pyproject_rocm.toml": f"[project]\nname = 'a'\ndependencies = {OLD.split()}"},
        {PART: "quack-kernels==1.0  # pinsync: ignore[drift] frozen"},
    ],
)
def test_a_file_that_differs_on_purpose_may_stay_behind(gate, other):
    assert gate({ROOT: OLD} | other, {ROOT: NEW, EVIDENCE: evidence("9.1,1.1")}) == []


def test_catching_up_is_no_bump(gate):
    assert gate({ROOT: NEW, PART: ONE_SIDED}, {PART: NEW}) == []


def test_making_a_range_exact_is_no_bump(gate):
    before = {ROOT: "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels>=0.6.1\n"}

    assert gate(before, {ROOT: pins("4.6.2", "0.6.4")}) == []


def test_moving_the_pins_to_another_file_is_no_bump(gate):
    assert gate({ROOT: OLD}, {ROOT: "-r gpu.txt", "gpu.txt": OLD}) == []


def test_a_manifest_that_was_broken_at_the_base_stops_nothing(gate):
    before = {ROOT: OLD, "part/pyproject.toml": "[project\nquack-kernels"}

    assert gate(before, {"part/pyproject.toml": ""}) == []


def test_a_folder_below_the_top_is_compared_with_itself(gate, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "repo" / ".git"))

    found = gate({ROOT: ONE_SIDED, PART: OLD}, {PART: ONE_SIDED}, folder="part")

    assert f"one-sided-bump error {ROOT}:1" in found


def test_an_ignore_that_the_base_had_lets_a_bump_through(gate):
    settings = 'ignores = [{ rule = "unproven-bump", reason = "proven nightly" }]'

    assert gate({ROOT: OLD, "pinsync.toml": settings}, {ROOT: NEW}) == []


def test_what_the_base_branch_did_since_is_not_this_change(cli, tree):
    root = tree({ROOT: OLD})
    fork = commit(root)
    commit(tree({ROOT: ONE_SIDED}))
    git(root, "switch", "--create", "feature", fork)

    assert cli("check", root, "--base=main").code == 0


def test_sglang_s_own_repair_is_no_one_sided_bump(cli, corpus):
    root = corpus("sglang-before")
    commit(root)

    found = places(cli("check", root, "--fix", "--base=HEAD", "--format=json"))

    assert not [finding for finding in found if finding.startswith("one-")]


@pytest.mark.parametrize("revision", ["nowhere", "", "--all", "HEAD^{tree}", "^HEAD", "a..b"])
def test_a_bad_revision_is_named_before_anything_is_fixed(cli, tree, revision):
    root = tree({ROOT: OLD, PART: NEW})
    commit(root)

    run = cli("check", root, "--fix", f"--base={revision}")

    assert run.code == 2
    assert f"no commit {revision!r}" in run.err
    assert (root / PART).read_text() == NEW


def test_a_shallow_clone_is_named(cli, tree, tmp_path):
    root = tree({ROOT: OLD})
    commit(root)
    commit(root)
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "clone")

    run = cli("check", tmp_path / "clone", "--base=HEAD~1")

    assert run.code == 2
    assert "fetch-depth: 0" in run.err


def test_no_repository_and_no_git_are_named(cli, tree, monkeypatch):
    root = tree({ROOT: OLD})

    assert "needs a git repository" in cli("check", root, "--base=HEAD").err
    monkeypatch.setenv("PATH", "")
    assert "not on the PATH" in cli("check", root, "--base=HEAD").err
