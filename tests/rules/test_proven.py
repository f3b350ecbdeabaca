"""A proof is whole or it is none: of every target, of every probe, and of today's tests."""

import pytest

from pinsync.evidence.sources import digest_definition, digest_in_format_2
from pinsync.model.probes import ProjectProbe
from pinsync.model.targets import TARGETS
from pinsync.rules.analysis import Analysis
from tests.rules.support import pins, project, records

PROBES = (ProjectProbe("first", function="probe.py:a"), ProjectProbe("second", pytest=("tests",)))


@pytest.fixture
def root(tree):
    return tree({"requirements.txt": pins(), "probe.py": "", "tests/test_old.py": ""})


def assessed(root, evidence, **settings):
    [(_, assessment)] = Analysis(project(root, evidence, **settings)).assessed.shipped
    return assessment


def passes_of(root, probe, digest=digest_definition):
    source = digest(root, probe)
    return records(cases={f"{probe.name}/case": "compiled"}, suite=probe.name, source=source)


@pytest.mark.parametrize("lacking", TARGETS)
def test_a_stack_is_proven_only_on_every_target(root, lacking):
    assert assessed(root, records()).is_proven
    others = [target for target in TARGETS if target != lacking]
    assert not assessed(root, records(targets=others)).is_proven


@pytest.mark.parametrize("passed", PROBES)
def test_the_project_proves_a_stack_only_with_every_probe(root, passed):
    both = [record for probe in PROBES for record in passes_of(root, probe)]
    assert assessed(root, both, probes=PROBES).is_proven_by_project
    assert not assessed(root, passes_of(root, passed), probes=PROBES).is_proven_by_project


def test_a_new_test_file_leaves_a_record_of_format_2_stale(root):
    evidence = passes_of(root, PROBES[1], digest_in_format_2)
    assert assessed(root, evidence, probes=PROBES[1:]).is_proven_by_project
    (root / "tests/test_new.py").write_text("def test_new(): pass\n")
    assert not assessed(root, evidence, probes=PROBES[1:]).is_proven_by_project
