import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from tests.support.checkout import commit, git, git_environment, pins

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
UNPROVEN = {"requirements.txt": pins("9.0", "1.0")}


@pytest.fixture
def action(tmp_path):
    """Runs the Action's last step as a runner would, with this environment's pinsync."""
    (tmp_path / "pinsync").mkdir()
    (tmp_path / "pinsync" / "bin").symlink_to(sysconfig.get_path("scripts"))
    step, summary = ACTION["runs"]["steps"][-1], tmp_path / "summary.md"

    def run(workspace, event=None, **given):
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()}
        inputs |= {"base": ""} | given
        variables = {
            name: inputs[expression.removeprefix("${{ inputs.").removesuffix(" }}")]
            for name, expression in step["env"].items()
        }
        runner = {
            "GITHUB_ACTION_PATH": TOP,
            "GITHUB_EVENT_PATH": tmp_path / "event.json",
            "RUNNER_TEMP": tmp_path,
            "GITHUB_STEP_SUMMARY": summary,
        }
        summary.write_text("")
        (tmp_path / "event.json").write_text(json.dumps(event or {}))
        done = subprocess.run(
            ["bash", "-c", step["run"]],
            cwd=workspace,
            env=git_environment() | variables | runner,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout, summary.read_text()

    return run


def test_a_bump_is_annotated_and_summarised_from_a_shallow_checkout(action, tree, tmp_path):
    origin = tree({"my app/requirements.txt": pins("9.0", "1.0")})
    base = commit(origin)
    commit(tree({"my app/requirements.txt": pins("9.1", "1.0")}))
    git(tmp_path, "clone", "--depth=1", origin.as_uri(), "workspace")

    code, log, summary = action(tmp_path / "workspace", path="my app", base=base)

    assert code == 1
    assert "::error title=pinsync (one-sided-bump),file=my app/requirements.txt,line=1," in log
    assert "| error | one-sided-bump |" in summary


def test_the_base_is_what_the_pull_request_was_merged_into(action, tree, tmp_path):
    origin = tree({"requirements.txt": pins("9.0", "1.0")})
    lagging = commit(origin)
    git(origin, "switch", "--create", "topic")
    head = commit(tree({"README.md": "words"}))
    git(origin, "switch", "main")
    commit(tree({"requirements.txt": pins("9.1", "1.0")}))
    git(origin, "merge", "--no-ff", "--no-edit", "topic")
    git(tmp_path, "clone", "--depth=1", origin.as_uri(), "workspace")
    event = {"pull_request": {"base": {"sha": lagging}, "head": {"sha": head}}}

    assert action(tmp_path / "workspace", event, base=lagging)[0] == 0
    assert action(tmp_path / "workspace", base=lagging)[0] == 1


def test_a_merge_group_and_a_push_have_a_base():
    default = ACTION["inputs"]["base"]["default"]

    assert "github.event.merge_group.base_sha" in default
    assert "github.event_name == 'push' && github.event.before" in default


@pytest.mark.parametrize("before", ["0" * 40, "1" * 40, ""])
def test_a_push_with_no_commit_before_it_says_that_it_has_no_base(action, tree, before):
    root = tree({"requirements.txt": "nvidia-cutlass-dsl>=4.6\nquack-kernels>=0.6\n"})
    head = commit(root)

    code, log, summary = action(root, {"before": before}, base=before, **{"only-new": "true"})

    assert code == 1
    assert "no base to compare with" in log and "no base to compare with" in summary
    assert action(root, {"before": head}, base=head, **{"only-new": "true"})[0] == 0


def test_both_steps_tell_python_where_its_library_is(tmp_path):
    """The stand-in for Python starts only if it is told, and makes programs that do the same."""
    python = tmp_path / "tool" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(
        f"#!/bin/bash\n[[ $LD_LIBRARY_PATH == {python.parent}/../lib:/mine ]] || exit 127\n"
        "[[ $3 == venv ]] || exit 0\n"
        f'mkdir -p "$4/bin"; echo "home = {python.parent}" > "$4/pyvenv.cfg"\n'
        'cp "$0" "$4/bin/pip"; cp "$0" "$4/bin/pinsync"\n'
    )
    python.chmod(0o755)
    runner = {"PYTHON": python, "RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": TOP}
    runner |= {"LD_LIBRARY_PATH": "/mine", "GITHUB_STEP_SUMMARY": tmp_path / "summary.md"}

    for step in ACTION["runs"]["steps"][1:]:
        variables = git_environment() | dict.fromkeys(step["env"], "") | runner
        assert subprocess.run(["bash", "-ec", step["run"]], env=variables).returncode == 0


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({}, 0),
        ({"strict": "true"}, 1),
        ({"strict": "yes"}, 2),
        ({"require": "compiled"}, 1),
        ({"arguments": "--target=RTX 5090\n\n--strict\n"}, 1),
    ],
)
def test_inputs_reach_the_command(action, tree, inputs, code):
    assert action(tree(UNPROVEN), **inputs)[0] == code


def test_inputs_are_never_shell_code(action, tree):
    root = tree(UNPROVEN)
    text = "$(touch ran); touch ran"

    code, _, summary = action(root, path=text, base=text, require=text, arguments=text)

    assert (code, (root / "ran").exists()) == (2, False)
    assert "could not do its job" in summary
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
def test_actionlint_accepts_our_workflows():
    workflows = sorted((TOP / ".github" / "workflows").iterdir())

    done = subprocess.run(["actionlint", *workflows], cwd=TOP, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "")
