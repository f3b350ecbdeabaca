from types import SimpleNamespace

import pytest

from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions
from pinsync.gate.verified import Excuses
from pinsync.model.pair import DSL, FA4, QUACK
from pinsync.repository.project import open_project
from pinsync.verify.results import Verification
from tests.support.checkout import pins

PACKAGES = ((FA4, "4.0.0b43"), (DSL, "4.6.2"), (QUACK, "0.6.4"))
ON_SM_120 = Conditions(PACKAGES, "cu13", BUILT_IN, "sm_120", "3.11", "2", "0")
PASS = {"canary/plain-guard": "compiled"}


def verification_of(verdicts):
    results = [
        SimpleNamespace(conditions=ON_SM_120, name=name, outcome=CaseResult(verdict))
        for name, verdict in verdicts.items()
    ]
    task = SimpleNamespace(conditions=ON_SM_120, project_probe=None)
    outcomes = {result.name: result.outcome for result in results}
    report = SimpleNamespace(task=task, listing=None, outcomes=outcomes, ordered=lambda: results)
    return Verification((report,))


@pytest.mark.parametrize(
    ("also", "settings", "verdicts", "code"),
    [
        (FA4, "", PASS, 0),
        (FA4, "", PASS | {"fa4/paged": "failed"}, 0),
        (FA4, 'targets = ["sm_120"]', PASS | {"fa4/paged": "failed"}, 1),
        (FA4, "", PASS | {"fa4/causal": "failed"}, 1),
        ("", "", PASS | {"fa4/causal": "failed"}, 0),
        ("", "", PASS | {"canary/mixed-guard": "failed"}, 1),
        ("", "", {"fa4/causal": "failed"}, 1),
        ("", "", PASS | {"fa4/causal": "failed", "quack/fp8": "inconclusive"}, 2),
        ("", "", {"canary/mixed-guard": "failed", "quack/fp8": "inconclusive"}, 1),
    ],
)
def test_a_failure_counts_where_its_conditions_hold(tree, also, settings, verdicts, code):
    root = tree({"requirements.txt": pins("4.6.2", "0.6.4") + also, "pinsync.toml": settings})

    assert Excuses(open_project(root)).exit_code(verification_of(verdicts)) == code
