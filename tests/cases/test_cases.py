"""Small repositories, each with the commands to run in it and the right answers."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.checkout import commit

COMPILING = {"verify", "--verify", "compare", "bisect"}


def cases():
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        document = tomllib.loads(file.read_text())
        for case in document["case"]:
            words = {word for step in case["steps"] for word in step.get("run", "").split()}
            marks = [pytest.mark.wheels] if words & {*COMPILING, "resolve", "--online"} else []
            name = f"{file.stem}/{case['name']}"
            yield pytest.param(case, document.get("snippets", {}), id=name, marks=marks)


def content(body, snippets):
    """A file is text, a snippet with one replacement and an encoding, or a list of those."""
    if isinstance(body, list):
        return b"".join(content(part, snippets) for part in body)
    if isinstance(body, str):
        return body.encode()
    text = snippets[body["snippet"]].replace(*body.get("replace", ("", "")))
    return text.encode(body.get("encoding", "utf-8"))


def places(report, severities):
    found = (each for each in report.get("findings", ()) if each["severity"] in severities)
    return {f"{at['path']}:{at['line']}" for each in found for at in (each, *each["related"])}


def check_report(step, report):
    stacks = [each["packages"] | {"cuda": each["cuda"]} for each in report.get("stacks", ())]
    for wanted in step.get("stack", ()):
        assert any(wanted.items() <= each.items() for each in stacks), stacks
    assert len(stacks) == step.get("stacks", len(stacks))
    assert places(report, {"error"}) >= set(step.get("error", ()))
    assert places(report, {"error", "warning"}) >= set(step.get("finding", ()))
    assert {each["verdict"] for each in report.get("results", ())} >= set(step.get("verdict", ()))


def run_step(cli, step):
    words = shlex.split(step["run"])
    wants_json = step.keys() & {"stack", "stacks", "error", "finding", "verdict"}
    words += ["--format", "json"] if wants_json else []
    words += ["--python", sys.executable] if COMPILING.intersection(words) else []
    run = cli(*words)
    text, codes = run.out + run.err, step.get("exit", run.code)
    assert run.code in (codes if isinstance(codes, list) else [codes]), text
    assert [each for each in step.get("says", ()) if each not in text] == [], text
    assert [each for each in ("Traceback", *step.get("never", ())) if each in text] == [], text
    if wants_json:
        check_report(step, run.json)


@pytest.mark.parametrize(("case", "snippets"), list(cases()))
def test_case(cli, tree, monkeypatch, case, snippets):
    def write(files):
        return tree({name: content(body, snippets) for name, body in files.items()})

    root = write(case["files"])
    commit(root)
    monkeypatch.chdir(root)
    for step in case["steps"]:
        write(step.get("write", {}))
        for name, (old, new) in step.get("edit", {}).items():
            text = (root / name).read_text()
            assert old in text
            write({name: text.replace(old, new)})
        if "run" in step:
            run_step(cli, step)
    for name, text in case.get("ends-with", {}).items():
        assert text in (root / name).read_text()
