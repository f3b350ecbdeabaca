import os
import shutil
import subprocess
import sys

import pytest
import yaml
from pre_commit.clientlib import load_config

from pinsync.adopt.hook import HOOK_FILE
from pinsync.adopt.source import Source, source_of
from tests.adopt.shapes import PINNED
from tests.support.checkout import commit, git, git_environment, pins

COMMIT = "1" * 40
SOURCES = [
    None,
    Source("https://github.com/team/pinsync.git", COMMIT),
    Source("ssh://git@git.example/team/pinsync", COMMIT),
]
WORKFLOW = ".github/workflows/pinsync.yml"
THEIRS = "{repo: meta, hooks: [{id: identity}]}"


@pytest.mark.parametrize("source", SOURCES[:2])
@pytest.mark.parametrize(
    "old",
    [
        "",
        "# Only a comment",
        "repos: []  # None yet.\nfail_fast: true\n",
        "repos:\nfail_fast: true",
        f"---\nrepos:  # Ours.\n# About meta: é.\n- {THEIRS}\nci: {{skip: []}}\n",
        f"exclude: &x a\nrepos: &all\n    -   {THEIRS}\nfiles: |\n  a",
        f"\ufeffrepos:\r\n  - {THEIRS}\r\n",
        f"{{repos: [{THEIRS}]}}",
    ],
)
def test_the_hook_is_added_and_every_other_character_stays(cli, tree, installed_from, source, old):
    installed_from(source)
    root = tree(PINNED | {HOOK_FILE: old})

    assert cli("init", root, "--yes").code == 0

    new = (root / HOOK_FILE).read_bytes().decode()
    remaining = iter(new)
    assert all(character in remaining for character in old.replace(": []  #", ":  #"))
    ours, *others = load_config(str(root / HOOK_FILE))["repos"]
    assert ours["repo"] == (source.url if source else "local")
    assert ours["hooks"][0]["args"] == ["--base=HEAD", "--only-new"]
    assert len(others) == old.count(THEIRS)
    assert new.count("\r\n") in (0, new.count("\n"))
    assert cli("init", root, "--format=json").json["files"] == []


def test_a_hook_and_a_workflow_of_the_users_are_left_alone(cli, tree):
    files = {
        HOOK_FILE: "repos: [{repo: x, rev: v1, hooks: [{id: pinsync-fix}]}]\n",
        ".github/workflows/ci.yaml": "steps:\n  - run: pinsync check --strict\n",
    }

    assert cli("init", tree(PINNED | files), "--format=json").json["files"] == ["pinsync.toml"]


def test_real_pre_commit_passes_the_first_commit_and_stops_a_bump(cli, tree, tmp_path):
    root = tree(PINNED)
    git(root, "init")
    # Without pinsync on the PATH, as in an editor's commit.
    path = {"PATH": f"{os.defpath}:{shutil.which('git').removesuffix('/git')}"}
    environment = git_environment() | path | {"PRE_COMMIT_HOME": str(tmp_path / "home")}

    def run(*command):
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    def commit_with(files):
        tree(files)
        git(root, "add", "--all")
        return run("git", "commit", "--message=change")

    assert cli("init", root, "--yes").code == 0
    run(sys.executable, "-m", "pre_commit", "install").check_returncode()

    first = commit_with({})
    assert first.returncode == 0, first.stderr
    assert "Passed" in first.stderr
    one_sided = commit_with({"requirements.txt": pins("4.8.0", "0.6.4")})
    assert one_sided.returncode == 1
    assert "one-sided-bump" in one_sided.stderr
    assert commit_with({"requirements.txt": pins("4.8.0", "0.6.5")}).returncode == 0
    assert "pre-commit install" not in cli("init", root).out


def test_the_workflows_steps_stop_a_pull_request_in_a_shallow_clone(cli, tree, tmp_path):
    root = tree(PINNED)
    cli("init", root, "--yes")
    commit(root)
    git(root, "switch", "--create", "bump")
    commit(tree({"requirements.txt": pins("4.8.0", "0.6.4")}))
    commit(tree({"notes.txt": "A later commit."}))
    git(root, "switch", "main")
    git(root, "merge", "--no-ff", "--message=merge", "bump")
    steps = yaml.safe_load((root / WORKFLOW).read_text())["jobs"]["pinsync"]["steps"]
    install, check, _ = (step for step in steps if "run" in step)
    git(tmp_path, "clone", "--depth=2", root.as_uri(), "runner")
    summary = tmp_path / "summary.md"

    def run(step, **variables):
        path = {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": summary}
        env = git_environment() | path | step["env"] | variables
        # Without the options that need an index.
        command = ["bash", "-ec", step["run"].replace("--online --verify", "")]
        return subprocess.run(command, capture_output=True, cwd=tmp_path / "runner", env=env)

    assert b"write git+URL@COMMIT" in run(install).stderr
    checked = run(check, BASE="HEAD^")
    assert checked.returncode == 1
    assert b"one-sided-bump" in checked.stdout
    assert "| error | one-sided-bump |" in summary.read_text()
    first_push = run(check, BASE="0" * 40).stdout
    assert b"no base to compare with" in first_push and b"forbidden-pair" in first_push


@pytest.mark.parametrize("folder", ["vendor/linear/src", "src"])
def test_the_workflow_fetches_submodules_only_for_a_probe(cli, tree, folder):
    settings = f'[probes.t]\nfunction = "p.py:go"\npython-path = ["{folder}"]\n'
    files = {".gitmodules": "path = vendor/linear", "vendor/linear/a.py": "", "p.py": ""}
    root = tree(PINNED | files | {"pinsync.toml": settings})
    cli("init", root, "--yes")

    checkout = yaml.safe_load((root / WORKFLOW).read_text())["jobs"]["pinsync"]["steps"][0]
    assert checkout["with"].get("submodules", False) == folder.startswith("vendor")


def test_the_workflow_serves_forks_the_merge_queue_and_the_default_branch(cli, tree):
    root = tree({f"my app/{name}": text for name, text in PINNED.items()})
    git(root, "update-ref", "refs/remotes/origin/trunk", commit(root))
    git(root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    cli("init", root / "my app", "--yes")

    text = (root / WORKFLOW).read_text()
    document = yaml.safe_load(text)
    # YAML 1.1 reads the key `on` as true.
    assert document[True] == {
        "pull_request": None,
        "merge_group": None,
        "push": {"branches": ["trunk"]},
    }
    assert list(document["jobs"]) == ["pinsync-my-app"]
    assert "vars." not in text and "secrets." not in text


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("source", SOURCES)
def test_actionlint_accepts_the_workflow(cli, tree, installed_from, source):
    installed_from(source)
    root = tree(PINNED)
    cli("init", root, "--yes")

    assert subprocess.run(["actionlint", root / WORKFLOW]).returncode == 0


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (SOURCES[1], f"uses: team/pinsync@{COMMIT}"),
        (SOURCES[2], f"PINSYNC_SOURCE: git+ssh://git@git.example/team/pinsync@{COMMIT}"),
    ],
)
def test_the_workflow_takes_the_commit_that_is_installed(cli, tree, installed_from, source, line):
    installed_from(source)
    root = tree(PINNED)

    assert cli("init", root, "--yes", "--format=json").json["findings"] == []
    assert line in (root / WORKFLOW).read_text()


@pytest.mark.parametrize(
    ("url", "shared"),
    [
        ("https://git.example/team/pinsync", "https://git.example/team/pinsync"),
        ("https://me:secret@git.example:8443/p.git?token=1", "https://git.example:8443/p.git"),
        ("ssh://git@git.example/p", "ssh://git@git.example/p"),
        ("git@git.example:team/p.git", "ssh://git@git.example/team/p.git"),
        ("https://git.example/${TEAM}/p", None),
        ("file:///srv/pinsync", None),
    ],
)
def test_an_address_is_shared_without_its_secrets(url, shared):
    record = {"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}}

    assert source_of(record) == (shared and Source(shared, COMMIT))


def test_a_clone_stands_for_its_origin_only_while_it_has_the_same_files(tree):
    root = tree({"a": "one"})
    record = {"url": root.as_uri(), "dir_info": {}}
    head = commit(root)
    git(root, "remote", "add", "origin", "https://git.example/p")
    assert source_of(record) is None

    git(root, "update-ref", "refs/remotes/origin/main", head)
    assert source_of(record) == Source("https://git.example/p", head)

    tree({"a": "another"})
    assert source_of(record) is None
    assert source_of({}) is None
    assert source_of({"url": "file:///pinsync.whl", "archive_info": {}}) is None
