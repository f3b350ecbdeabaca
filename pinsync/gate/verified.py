"""What a fresh verification means for one repository, which not every failure touches."""

from pinsync.model.text import counted
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.verify.results import Result, Verification


class Excuses:
    """Tells which of a verification's failures say nothing against this repository."""

    def __init__(self, project: Project) -> None:
        analysis = Analysis(project)
        self._assessments = [each.assessment for each in analysis.assessed.shipped]

    def cover(self, result: Result) -> bool:
        alike = [each for each in self._assessments if each.stack.core == result.conditions.core]
        excused = [
            each.excuses(result.conditions, result.name, result.outcome)
            for each in alike or self._assessments
        ]
        return bool(excused) and all(excused)

    def exit_code(self, verification: Verification) -> int:
        return verification.exit_code_excusing(self.cover)

    def remark(self, verification: Verification) -> str:
        excused = sum(map(self.cover, verification.failures))
        return (
            f"Not held against this repository: {counted(excused, 'failure')} known on a target "
            "that it does not name, or of an FA4 that it does not declare.\n"
            if excused
            else ""
        )
