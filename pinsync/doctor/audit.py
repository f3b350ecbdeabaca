"""The whole audit of one environment."""

from collections.abc import Collection, Sequence

from pinsync.doctor.builds import audit_builds
from pinsync.doctor.contents import audit_contents, installed_twice
from pinsync.doctor.cuda_compiler import audit_cuda_compiler
from pinsync.doctor.expectations import Expectations
from pinsync.doctor.faults import audit_faults
from pinsync.doctor.goal import choose_goal
from pinsync.doctor.installed import InstalledEnvironment
from pinsync.doctor.repairs import Repairs
from pinsync.doctor.reported import ReportedEnvironment
from pinsync.doctor.traces import Traces
from pinsync.doctor.versions import audit_versions
from pinsync.model.findings import Finding
from pinsync.model.members import compilers
from pinsync.model.pair import QUACK
from pinsync.repository.discovery import root_install
from pinsync.repository.project import Project


def audit(
    environment: InstalledEnvironment, project: Project, targets: Collection[str]
) -> list[Finding]:
    """In the order in which to repair them: versions, then files, then CUDA builds."""
    expected = Expectations(environment, project, targets, root_install(project))
    repairs = Repairs(expected, choose_goal(expected))
    findings = [
        *installed_twice(environment, repairs),
        *audit_versions(expected, repairs),
        *audit_faults(expected, repairs),
        *audit_contents(environment, repairs),
        *audit_builds(environment, repairs),
        *audit_cuda_compiler(environment, repairs),
    ]
    if not environment.dsl_wheels and environment.packages.keys().isdisjoint((QUACK, *compilers())):
        # Silence would read as health, when most likely this is the wrong interpreter.
        message = f"{environment.python} has none of {', '.join((*compilers(), QUACK))}"
        remedy = "pinsync doctor --python PATH"
        findings.append(Finding("nothing-installed", "warning", None, message, remedy))
    return _with_outcome(findings, repairs)


def audit_report(
    report: ReportedEnvironment, project: Project, targets: Collection[str]
) -> list[Finding]:
    """The repository's pins have no say, since the report may be of any of its releases."""
    expected = Expectations(report, project, targets, None)
    traces = Traces(report, expected)
    repairs = Repairs(expected, choose_goal(expected, traces.wishes))
    findings = [
        *audit_faults(expected, repairs),
        *audit_versions(expected, repairs),
        *traces.findings(repairs),
        *audit_builds(report, repairs),
        *audit_cuda_compiler(report, repairs),
    ]
    findings += list(traces.unexplained(findings))
    return _with_outcome(findings, repairs)


def _with_outcome(findings: Sequence[Finding], repairs: Repairs) -> list[Finding]:
    """Says what the judge makes of each repair that heads for the goal."""
    if not (findings and repairs.goal):
        return list(findings)
    commands = (repairs.reach_goal(), repairs.reach_goal(rebuild_dsl=True))
    notes = (*repairs.environment.doubts((), repairs.environment.cuda), repairs.outcome)
    return [
        each._replace(notes=tuple(dict.fromkeys((*each.notes, *notes))))
        if each.remedy in commands
        else each
        for each in findings
    ]
