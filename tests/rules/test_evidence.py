import pytest

from pinsync.evidence.lookup import Evidence
from pinsync.evidence.model import CaseResult
from pinsync.evidence.sources import digest_probe
from pinsync.model.pair import FA4, TVM_FFI
from pinsync.model.probes import ProjectProbe
from pinsync.model.targets import TARGETS
from pinsync.rules.analysis import Analysis
from tests.rules.support import brief, findings, pins, project, records

UNPROVEN = ["warning unproven-pair requirements.txt:2"]
REQUIRED = ["error unproven-pair requirements.txt:2"]
FAILED = ["error failed-pair requirements.txt:2"]
DOUBTED = ["warning failed-pair requirements.txt:2"]
FA4_FAILS = {"canary/guard": "compiled", "fa4/paged": "failed"}
PROBE = ProjectProbe("mine", function="probe.py:run")


def is_excused(project, conditions, case):
    analysis = Analysis(project)
    [assessment] = analysis.assessed.of(analysis.installs[0]).assessments
    return assessment.excuses(conditions, case, CaseResult("failed"))


@pytest.fixture
def root(tree):
    return tree({"requirements.txt": pins(), "probe.py": "raise SystemExit('never run')"})


def test_a_whole_record_proves_whatever_its_source(root):
    assert findings(root, records(source="from an older pinsync")) == []


@pytest.mark.parametrize(
    "evidence",
    [
        [],
        records("4.6.0,0.6.1"),
        records(cuda="cu12"),
        records(suite="mine"),
        records(gaps=["fa4/paged"]),
        records(cases={"import/pair": "compiled"}),
        records(cases={"canary/guard": "unsupported"}),
    ],
)
def test_what_proves_nothing(root, evidence):
    assert brief(findings(root, evidence)) == UNPROVEN


def test_only_the_unproven_targets_are_named(root):
    evidence = records(targets=TARGETS[:3])
    assert findings(root, evidence)[0].message == "4.6.2 + 0.6.4 is unproven on sm_120"
    assert findings(root, evidence, targets=("sm_90",)) == []


@pytest.mark.parametrize(
    ("declared", "tried", "expected"),
    [
        (f"{TVM_FFI}==0.1.11", {TVM_FFI: "0.1.11"}, []),
        (f"{TVM_FFI}>=0.1.11", {TVM_FFI: "0.1.16"}, []),
        (f"{TVM_FFI}==0.1.11", {TVM_FFI: "0.1.16"}, UNPROVEN),
        (f"{FA4}>=4.0.0b18,<4.0.0b41", {FA4: "4.0.0b27"}, []),
        (f"{FA4}==4.0.0b27", {FA4: "4.0.0b40"}, UNPROVEN),
        (f"{FA4}==4.0.0b27", {}, UNPROVEN),
    ],
)
def test_a_pass_counts_where_the_declarations_admit_it(tree, declared, tried, expected):
    root = tree({"requirements.txt": f"{pins()}{declared}\n"})
    assert brief(findings(root, records(packages=tried))) == expected


def test_a_near_miss_is_explained(tree):
    root = tree({"requirements.txt": f"{pins()}{TVM_FFI}==0.1.11\n"})
    [finding] = findings(root, records(packages={TVM_FFI: "0.1.16"}))
    assert finding.notes == ("it passed with apache-tvm-ffi 0.1.16 (not ==0.1.11)",)


def test_required_evidence(root):
    assert brief(findings(root, require=dict.fromkeys(TARGETS, "compiled"))) == REQUIRED
    assert findings(root, records(), require={"sm_90": "compiled"}) == []
    assert brief(findings(root, records(), require={"sm_90": "ran"})) == REQUIRED
    ran = records(cases={"canary/guard": "ran"}, targets=["sm_90"], gpu="H100")
    assert findings(root, records() + ran, require={"sm_90": "ran"}) == []


@pytest.mark.parametrize(
    "text", ["numpy", "nvidia-cutlass-dsl==4.6.2", pins(quack=" @ https://example.com/q.whl")]
)
def test_a_requirement_is_never_met_by_having_no_pair(tree, text):
    found = findings(tree({"requirements.txt": text}), require={"sm_90": "compiled"})
    assert ("error", "unproven-pair") in [(each.severity, each.rule) for each in found]


def test_a_failure_outweighs_a_pass_where_its_conditions_hold(root):
    def failure(**conditions):
        return records(cases={"canary/guard": "failed"}, targets=["sm_100"], **conditions)

    assert brief(findings(root, records() + failure())) == FAILED
    assert findings(root, records() + failure(cuda="cu12")) == []
    assert findings(root, records() + failure(), targets=("sm_90",)) == []


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("", DOUBTED),
        (f"{FA4}==4.0.0b27", FAILED),
        (f"{FA4}>=4.0.0b27,<4.0.0b41", DOUBTED),
        (f"{FA4}==4.0.0b40", UNPROVEN),
    ],
)
def test_a_failure_of_fa4_needs_that_fa4(tree, declared, expected):
    root = tree({"requirements.txt": pins() + declared})
    assert brief(findings(root, records(cases=FA4_FAILS, packages={FA4: "4.0.0b27"}))) == expected


@pytest.mark.parametrize(
    ("declared", "named", "expected"),
    [
        ("", ["sm_120"], []),
        (f"{FA4}==4.0.0b43", [], ["warning known-bad requirements.txt:3"]),
        (f"{FA4}==4.0.0b43", ["sm_90"], ["warning known-bad requirements.txt:3"]),
        (f"{FA4}==4.0.0b43", ["sm_120"], ["error known-bad requirements.txt:3"]),
    ],
)
def test_a_known_defect_of_fa4_counts_where_its_target_is_named(tree, declared, named, expected):
    root = tree({"requirements.txt": pins() + declared})
    packages, settings = {FA4: "4.0.0b43"}, {"named_targets": frozenset(named)}
    [failed] = records(cases=FA4_FAILS, packages=packages, targets=["sm_120"])
    evidence = [failed, *records(packages=packages, targets=TARGETS[:3])]
    assert brief(findings(root, evidence, **settings)) == expected
    opened, is_error = project(root, **settings), "error" in str(expected)
    assert is_excused(opened, failed.conditions, "fa4/paged") is not is_error
    assert is_excused(opened, failed.conditions, "fa4/causal") is not bool(declared)
    assert not is_excused(opened, failed.conditions, "canary/guard")


def test_with_narrows_what_is_declared(tree):
    root = tree({"requirements.txt": pins() + FA4})
    evidence = records(packages={FA4: "4.0.0b40"})
    assert findings(root, evidence, with_requirements=(f"{FA4}<4.0.0b43",)) == []


def test_under_the_range_policy_both_ends_need_evidence(tree):
    root = tree({"requirements.txt": pins(">=4.6.2,<4.8", ">=0.6.4,<=0.6.5")})
    [finding] = findings(root, records(), policy="range")
    assert finding.message.startswith("4.7.1 + 0.6.5 is unproven")


def test_a_project_probe_has_its_own_evidence_which_goes_stale(root):
    assert brief(findings(root, records(), probes=(PROBE,))) == UNPROVEN
    own = records(cases={"mine/run": "compiled"}, suite="mine", source=digest_probe(root, PROBE))
    assert findings(root, records() + own, probes=(PROBE,)) == []
    (root / "probe.py").write_text("changed = True")
    stale = findings(root, records() + own, probes=(PROBE,), require={"sm_90": "compiled"})
    assert [(f.severity, f.rule) for f in stale] == [
        ("error", "stale-evidence"),
        ("warning", "stale-evidence"),
    ]


def test_recorded_calls_need_only_compile_where_a_run_is_required(root):
    probe = ProjectProbe("calls", calls="probe.py")
    ran = records(cases={"canary/guard": "ran"}, gpu="H100")
    own = records(cases={"calls/f": "compiled"}, suite="calls", source=digest_probe(root, probe))
    settings = {"probes": (probe,), "require": {"sm_90": "ran"}}
    assert findings(root, ran + own, **settings) == []
    assert brief(findings(root, ran, **settings))[0] == REQUIRED[0]


def test_a_project_probes_failure_ends_when_its_source_changes(root):
    own = records(cases={"mine/run": "failed"}, suite="mine", source=digest_probe(root, PROBE))
    assert brief(findings(root, records() + own, probes=(PROBE,))) == FAILED
    (root / "probe.py").write_text("repaired = True")
    assert [each.severity for each in findings(root, records() + own, probes=(PROBE,))] == [
        "warning"
    ]


def test_a_known_defect_of_quack_counts_on_a_target_that_is_named(root):
    case = "quack/w4a16-mxfp4"
    evidence = [
        *records(targets=TARGETS[:3], cuda="cu12"),
        *records(cases={"canary/a": "compiled", case: "failed"}, targets=["sm_120"], cuda="cu12"),
    ]
    for named, severity in (((), "warning"), (("sm_120",), "error")):
        settings = {"cuda": ("cu12",), "named_targets": named}
        found = findings(root, evidence, require=dict.fromkeys(TARGETS, "compiled"), **settings)
        assert brief(found) == [f"{severity} known-bad requirements.txt:2"]
        assert is_excused(project(root, **settings), evidence[-1].conditions, case) == (not named)


@pytest.mark.parametrize(
    ("extra", "settings", "expected"),
    [
        ("[cu13]", {"cuda": ()}, []),
        ("", {"cuda": ()}, ["error"]),
        ("", {"cuda": ("cu12",)}, ["error"]),
    ],
)
def test_a_fault_of_cu12_counts_where_no_extra_brings_cu13(tree, extra, settings, expected):
    root = tree({"requirements.txt": pins(f"{extra}==4.6.0", "==0.6.1", f"{FA4}==4.0.0b19")})
    found = findings(root, targets=("sm_100",), **settings)
    assert [each.severity for each in found if "nvvm.fmax" in each.message] == expected


def test_known_bad_entries_and_shipped_evidence_agree(root):
    shipped, knowledge = Evidence([]), project(root).knowledge
    for record in (record for pair in shipped.cores() for record in shipped.records(pair)):
        where = record.conditions
        entries = knowledge.known_bad(where.versions, where.cuda, [where.target])
        measured = [entry for entry in entries if entry.measured]
        # A record with gaps may have left out the case, or the launch, that shows a fault.
        assert record.gaps or bool(measured) == bool(record.failures), where
        for case in record.failures:
            assert any(
                not entry.cases or entry.explains(where.versions, where.cuda, where.target, case)
                for entry in measured
            )
