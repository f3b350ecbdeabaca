"""Cases and evidence that differ between stacks."""

from pinsync.evidence.format import dump
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.model.pins import Pins
from tests.support.checkout import pins
from tests.support.fake_stack import FakeStack

# No evidence is shipped for it, so a test's own is all that there is.
TARGET = "sm_121f"
OLD, NEW = "4.6.2,0.6.4", "4.8.0,0.6.5"

_ACTS = '''

def _holds(condition):
    """Such as "quack>=0.6.2&cutlass<4.7"."""
    import importlib
    import re

    def holds(module, sign, version):
        ours = importlib.import_module(module).__version__
        numbers = [[int(n) for n in re.findall("[0-9]+", text)] for text in (ours, version)]
        return eval(f"{numbers[0]} {sign} {numbers[1]}")

    return all(holds(*re.split("([<>=]+)", part)) for part in condition.split("&"))


def fail_where(context, *rules):
    """Each rule is CONDITION:ERROR, and the first that holds decides."""
    errors = (error for condition, error in (r.split(":") for r in rules) if _holds(condition))
    return next((fail(context, error) for error in errors), None)


def build(context, condition):
    digest = "bb" if _holds(condition) else "aa"
    return Outcome("compiled", kernels=("Kernel",), code={"Kernel": digest})
'''


def scripted_stack(tmp_path, tmp_path_factory):
    stack = FakeStack(tmp_path)
    with (stack.kernels / "probes/__init__.py").open("a") as probes:
        probes.write(_ACTS)
    bytecode = tmp_path_factory.getbasetemp() / "bytecode"
    bytecode.mkdir(exist_ok=True)
    stack.cache.mkdir()
    (stack.cache / "bytecode").symlink_to(bytecode)
    return stack


def built(verdict="compiled", figures=None, **code):
    return CaseResult(verdict, kernels=tuple(code), code=code, figures=figures or {})


def failed(error="boom", stage="compile"):
    return CaseResult("failed", stage, error)


class Records:
    """A repository that pins OLD, and whose evidence a test writes."""

    def __init__(self, tree):
        self._tree = tree
        self._records = []
        self.root = tree({"requirements.txt": pins(*OLD.split(","))})

    def add(self, pair, cases, *, gaps=(), packages=None, **changes):
        versions = tuple(sorted((Pins.parse(pair).packages | (packages or {})).items()))
        conditions = Conditions(versions, "cu13", BUILT_IN, TARGET, "3.11", "2", "0")
        self._records.append(Record(conditions._replace(**changes), cases, frozenset(gaps)))
        self._tree({"constraints/evidence.json": dump(self._records)})
        return self

    def words(self, *more):
        pairs = ["--pair", OLD, "--pair", NEW]
        return ["compare", self.root, *pairs, "--target", TARGET, "--no-compile", *more]
