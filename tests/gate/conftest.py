import pytest

from pinsync.evidence.checkout import Checkout
from pinsync.evidence.format import dump
from pinsync.evidence.model import BUILT_IN, Build, CaseResult, Conditions, Record
from pinsync.evidence.sources import digest_definition
from pinsync.model.pins import Pins
from pinsync.repository.settings.load import load_settings
from tests.support.checkout import commit, git, pins

SETTINGS = 'targets = ["sm_100"]\n[probes.t]\npytest = ["tests"]\n'
KERNEL = "import cutlass.cute as cute\n\n\n@cute.kernel\ndef {}(x):\n    x[0] = 1\n"


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path, monkeypatch):
    """Each base is checked out in the cache."""
    if not request.node.get_closest_marker("wheels"):
        monkeypatch.setenv("PINSYNC_CACHE_DIR", str(tmp_path / "gate-cache"))


class KernelRepository:
    """Two kernels and their tests, with evidence that a test writes in place of a run."""

    # Newer than any release, so that shipped evidence says nothing of them.
    OLD, NEW = "9.0,1.0", "9.1,1.1"

    def __init__(self, tree, cli):
        self.write, self._cli, self._records = tree, cli, {}
        self.pair = self.OLD
        self.root = tree(
            {
                "requirements.txt": pins(*self.OLD.split(",")),
                "pinsync.toml": SETTINGS,
                "gemm.py": KERNEL.format("gemm"),
                "norm.py": KERNEL.format("norm"),
                "tests/test_k.py": "def test_gemm(): ...\ndef test_norm(): ...\n",
            }
        )

    def built(self, kernel, code="aa", verdict="compiled", *, gap=None, caught=(), **figures):
        figures = {"registers": 32, "shared_bytes": 1024, "shared_limit": 232448} | figures
        build = Build(f"{kernel}.py:{kernel}", code=code, **figures)
        fields = {"kernels": (kernel,), "definitions": (build.definition,), "code": {kernel: code}}
        result = CaseResult(verdict, builds=(build,), gap=gap, caught=caught, **fields)
        return self.reading(kernel, result)

    def reading(self, kernel, result):
        path = f"{kernel}.py"
        return result._replace(inputs={path: Checkout(self.root).content(path)})

    def failed(self, kernel, error="boom"):
        return self.reading(kernel, CaseResult("failed", "compile", error))

    def prove(self, *, without=(), undecided=(), **results):
        """As a run would today. A test that is not named builds its kernel as it first did."""
        results = {name: self.built(name) for name in ("gemm", "norm")} | results
        cases = {
            f"t/test_{n}": each for n, each in results.items() if n not in (*without, *undecided)
        }
        gaps = {f"t/test_{name}" for name in undecided} | {n for n in cases if cases[n].gap}
        packages = tuple(sorted(Pins.parse(self.pair).packages.items()))
        built_in = Conditions(packages, "cu13", BUILT_IN, "sm_100", "3.11", "2", "0")
        source = digest_definition(self.root, load_settings(self.root).probes[0])
        self._records[self.pair] = [
            Record(built_in, {"canary/a": CaseResult("compiled")}),
            Record(built_in._replace(suite="t", source=source), cases, frozenset(gaps)),
        ]
        records = (record for each in self._records.values() for record in each)
        self.write({"constraints/evidence.json": dump(records)})
        return self

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write({path: text.replace(old, new)})
        return self

    def bump(self):
        self.pair = self.NEW
        self.write({"requirements.txt": pins(*self.NEW.split(","))})
        return self

    def commit(self):
        commit(self.root)
        return self

    def run(self, command, *words):
        git(self.root, "add", "--all")
        return self._cli(command, self.root, "--base=HEAD", *words)

    def new_findings(self, *words):
        """ "RULE SEVERITY" of each, after the exit code."""
        run = self.run("check", "--only-new", "--format=json", *words)
        new = (each for each in run.json["findings"] if each["new"])
        return run.code, sorted(f"{each['rule']} {each['severity']}" for each in new)


@pytest.fixture
def repository(tree, cli):
    return KernelRepository(tree, cli)
