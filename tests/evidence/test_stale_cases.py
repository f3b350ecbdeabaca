"""A change makes stale the cases that it reaches, and no others."""

import pytest
from packaging.specifiers import SpecifierSet

from pinsync.evidence.checkout import Checkout
from pinsync.evidence.dependencies import with_requirements
from pinsync.evidence.model import CaseResult, Conditions, Record
from pinsync.evidence.sources import digest_definition
from pinsync.evidence.staleness import Staleness
from pinsync.model.pair import TVM_FFI
from pinsync.model.probes import ProjectProbe

PROBE = ProjectProbe("own", function="probe.py:run")
FILES = {"probe.py": "", "a.json": "1", "b.json": "1"}


def record_of(root, **cases):
    source = digest_definition(root, PROBE)
    conditions = Conditions((("triton", "3.6.0"),), "cu13", "own", "sm_90", "3.12", "2", source)
    return Record(conditions, {f"own/{name}": case for name, case in cases.items()})


@pytest.mark.parametrize("verdict", ["compiled", "failed"])
def test_only_the_case_whose_input_changed_is_stale(tree, verdict):
    root = tree(FILES)

    def reading(path):
        return CaseResult(verdict, inputs={path: Checkout(root).content(path)})

    record = record_of(root, a=reading("a.json"), b=reading("b.json"))
    assert Staleness(root, PROBE).current(record) == record

    today = Staleness(tree({"a.json": "22"}), PROBE).current(record)
    assert (list(today.cases), today.gaps) == (["own/b"], {"own/a"})


@pytest.mark.parametrize(("allowed", "gaps"), [(">=0.7", set()), (">=0.9", {"own/a"})])
def test_a_case_is_stale_once_its_package_is_ruled_out(tree, allowed, gaps):
    root = tree(FILES)
    importing = CaseResult("compiled", dependencies={"einops": "0.8.0"})
    record = record_of(root, a=importing, b=CaseResult("compiled"))

    staleness = Staleness(root, PROBE, lambda names: {"einops": [SpecifierSet(allowed)]})

    assert staleness.current(record).gaps == gaps


@pytest.mark.parametrize(("today", "gaps"), [({TVM_FFI: [SpecifierSet()]}, set()), ({}, {"own/a"})])
def test_a_case_is_stale_once_no_manifest_installs_the_tvm_ffi_that_it_had(tree, today, gaps):
    root = tree(FILES)
    case = CaseResult("compiled", inputs={"a.json": Checkout(root).content("a.json")})
    record = record_of(root, a=with_requirements(case, {TVM_FFI: [SpecifierSet("==0.1.11")]}))

    assert Staleness(root, PROBE, lambda names: today).current(record).gaps == gaps
