"""`pinsync check --verify`, where it proves whole stacks."""

import sys
from argparse import Namespace

from pinsync.cli import verify
from pinsync.edits.pin import reread
from pinsync.gate.verified import Excuses
from pinsync.model.errors import ResolutionError
from pinsync.model.text import printable
from pinsync.report import results
from pinsync.report.check import Extras
from pinsync.repository.project import Project
from pinsync.rules.run import check
from pinsync.verify.results import Verification


def verify_stacks(arguments: Namespace, project: Project) -> Verification | None:
    """None for pins that cannot be installed. That is their fault, and the findings say where."""
    try:
        whole = reread(project, everything=True)
        return verify.verify_project(arguments, whole, excused=Excuses(project).cover)
    except ResolutionError as error:
        if all(finding.rule != "forbidden-pair" for finding in check(project)):
            raise
        print(f"pinsync: nothing to verify: {printable(str(error))}", file=sys.stderr)
        return None


def report_results(project: Project, verification: Verification | None, extras: Extras) -> None:
    if verification is None:
        extras.fields["results"] = []
        extras.exit_code = 1
        return
    excuses = Excuses(project)
    extras.fields |= results.verification_fields(verification)
    remark = excuses.remark(verification)
    extras.results = lambda format: results.render(verification, format, extras.verbose) + remark
    extras.exit_code = excuses.exit_code(verification)
