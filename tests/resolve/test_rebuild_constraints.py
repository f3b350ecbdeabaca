import json
import subprocess
from collections import Counter

import pytest

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, QUACK, TVM_FFI
from scripts.rebuild_constraints import main
from tests.support.fake_stack import FakeStack


def test_metadata_keeps_only_what_check_follows(index, tmp_path):
    index.add("flashinfer-python", "0.6.14", ["numpy", f"{DSL}>=4.5"])
    for name in ("vllm", "sglang", "tilelang", "nvidia-cudnn-frontend"):
        index.add(name, "1")
    index.add("torch", "2.13.0", ["sympy", "triton==3.7.0"], uploaded="2026-07-01T00:00:00Z")
    index.add(TVM_FFI, "0.1.13", yanked=True)
    assert main(["--only", "metadata", "--output", str(tmp_path), "--index-url", index.url]) == 0
    written = json.loads((tmp_path / "metadata.json").read_text())
    assert written["releases"]["flashinfer-python"] == {"0.6.14": [f"{DSL}>=4.5"]}
    assert written["releases"][QUACK]["0.6.4"] == [f"{DSL}==4.6.2", f"{TVM_FFI}>=0.1.6", "torch"]
    assert written["releases"]["torch"] == {"2.13.0": ["triton==3.7.0"]}
    assert Knowledge(folder=tmp_path).uploads["torch"] == {"2.13.0": "2026-07-01T00:00:00Z"}
    assert written["yanked"] == {TVM_FFI: ["0.1.13"]}
    assert len(Knowledge(folder=tmp_path).admitted_pairs()) == 10


def test_an_index_that_lacks_a_package_leaves_the_file_alone(index, tmp_path):
    assert main(["--only", "metadata", "--output", str(tmp_path), "--index-url", index.url]) == 2
    assert not (tmp_path / "metadata.json").exists()


@pytest.mark.parametrize(("code", "outcome"), [(1, 0), (2, 2)])
def test_every_pair_is_run_and_only_an_undecided_run_is_an_error(monkeypatch, code, outcome):
    commands = []

    def record(command):
        commands.append(command)
        return subprocess.CompletedProcess(command, code)

    monkeypatch.setattr(subprocess, "run", record)
    assert main(["--only", "evidence", "--offline"]) == outcome
    words = Counter(word for command in commands for word in command)
    pairs = sum(pair.quack.release >= (0, 6) for pair in Knowledge().admitted_pairs())
    tritons = sum(each.release >= (3, 4) for each in Knowledge().versions("triton"))
    assert (words["cu13"], words["cu12"], words["--with"]) == (pairs + 8 + 2 * tritons + 3, 3, 5)
    assert (words["sm_121"], words["sm_107"]) == (3 + tritons, 1)
    assert words["--offline"] == len(commands)


def test_missing_skips_what_has_evidence(tmp_path, monkeypatch, capfd):
    stack = FakeStack(tmp_path).script({"canary/a": "succeed"})
    for name, value in stack.env.items():
        monkeypatch.setenv(name, value)
    words = ["--only", "evidence", "--missing", "--pair", "4.6.3,0.6.3", "--output", tmp_path]
    for _ in range(2):
        assert main([str(word) for word in (*words, *stack.sources)]) == 0
    assert capfd.readouterr().out.count("== pinsync verify") == 1
    assert [file.name for file in tmp_path.glob("matrix/*.json")] == ["4.6.3-0.6.3.json"]
