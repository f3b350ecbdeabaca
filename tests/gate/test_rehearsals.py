"""`check --base --verify` with the real worker, over scripted cases."""

import pytest

from tests.support.checkout import commit, pins
from tests.support.comparing import scripted_stack
from tests.support.index import build_wheel

# Stands in for the loader of project probes: each case runs the module of its name.
LOADER = """
import importlib, os
from pinsync_kernels.api import Case, Probe

def load(name, root, function):
    def importing(module):
        return lambda context: os.chdir(root) or importlib.import_module(module).run()

    return Probe(name, [Case(module, importing(module)) for module in ("gemm", "norm", "topk")])
"""
ENDS = "from pinsync_kernels.outcome import Outcome\ndef run(): return Outcome({})\n"
PASSES, FAILS = ENDS.format("'compiled'"), ENDS.format("'failed', 'compile', 'boom'")


@pytest.fixture
def stack(tmp_path, tmp_path_factory):
    stack = scripted_stack(tmp_path, tmp_path_factory).script({"canary/a": "succeed"})
    (stack.kernels / "probes" / "project.py").write_text(LOADER)
    return stack


def test_with_no_evidence_the_base_is_rehearsed_only_where_it_differs(stack, tree):
    settings = 'targets = ["sm_100"]\n[probes.own]\nfunction = "probe.py:run"\n'
    files = {"requirements.txt": pins("4.6.2", "0.6.4"), "pinsync.toml": settings, "probe.py": ""}
    commit(tree(files | {"gemm.py": PASSES, "norm.py": PASSES, "topk.py": FAILS}))

    def gate():
        words = ["--base=HEAD", "--only-new", "--verify", "--format=json", *stack.sources]
        run = stack.run("check", *words)
        # Nothing is committed, as in CI.
        stack.evidence.unlink()
        new = [each["message"] for each in run.json["findings"] if each["new"]]
        return run.code, new, sorted(call.split()[1] for call in stack.take_calls())

    tree({"gemm.py": FAILS})
    assert gate() == (1, ["own/gemm on sm_100 fails: boom"], ["gemm", "gemm", "norm", "topk"])
    tree({"gemm.py": PASSES + "TILE = 64\n"})
    assert gate() == (0, [], ["gemm"])


def test_a_probe_gets_the_same_packages_as_in_verify_and_so_finds_its_results(stack, tree):
    build_wheel(stack.wheels, "py-images", "1.0", [], files={"imaging/__init__.py": ""})
    files = {
        "requirements.txt": pins("4.6.2", "0.6.4") + "py-images\n",
        "pinsync.toml": 'targets = ["sm_100"]\n[probes.own]\nfunction = "probe.py:run"\n',
        "probe.py": "import imaging\n",
    }
    commit(
        tree(files | dict.fromkeys(("gemm.py", "norm.py", "topk.py"), "import probe\n" + PASSES))
    )
    stack.run("verify", "--probe=own", "--evidence", stack.folder / "other", *stack.sources)
    assert len(stack.take_calls()) == 3
    run = stack.run("check", "--base=HEAD", "--verify", "--format=json", *stack.sources)
    assert (set(run.verdicts.values()), stack.take_calls()) == ({"compiled"}, [])
