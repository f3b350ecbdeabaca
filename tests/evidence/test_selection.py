"""The tests that a probe's settings name can change without the others going stale."""

import pytest

from pinsync.evidence.checkout import Checkout
from pinsync.evidence.inputs import SELECTION
from pinsync.evidence.model import UNLISTED, CaseResult, Conditions, Record
from pinsync.evidence.sources import digest_definition
from pinsync.evidence.staleness import current, without_outdated
from pinsync.model.probes import ProjectProbe

A, B = "tests/test_k.py::test_a", "tests/test_k.py::test_b"
FILES = {"tests/test_k.py": "", "other/conftest.py": "", "other/test_o.py": ""}


def record_of(root, *tests):
    probe = ProjectProbe("own", pytest=tests)
    source = digest_definition(root, probe)
    conditions = Conditions((("triton", "3.6.0"),), "cu13", "own", "sm_90", "3.12", "2", source)
    cases = {f"own/{test}": CaseResult("compiled") for test in tests}
    return Record(conditions, cases, inputs={SELECTION: Checkout(root, probe).state(SELECTION)})


@pytest.mark.parametrize(
    ("words", "fresh"),
    [
        ((A,), [A]),
        ((A, B, "tests/test_k.py::test_c"), [A, B]),
        (("./tests/",), [A, B]),
        ((A, f"{B}[1]"), []),
        ((A, B, "--deselect", B), []),
        ((A, B, "other"), []),
    ],
)
def test_only_cases_that_would_run_as_they_did_stay_fresh(tree, words, fresh):
    root = tree(FILES)
    today = current(record_of(root, A, B), root, ProjectProbe("own", pytest=words))
    assert list(today.cases) == [f"own/{test}" for test in fresh]
    assert UNLISTED in today.gaps


def test_in_a_merge_the_record_of_todays_selection_replaces_the_other(tree):
    root = tree(FILES)
    old, new = record_of(root, A), record_of(root, A, B)
    assert without_outdated([old, new], root, [ProjectProbe("own", pytest=(A, B))]) == [new]
