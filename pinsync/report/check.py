"""The whole output of `pinsync check`."""

from collections.abc import Callable, Sequence
from typing import Any

from pinsync.model.findings import Finding
from pinsync.model.text import counted, listed, markdown_block, markdown_text, one_line
from pinsync.report.coverage import coverage, coverage_fields
from pinsync.report.findings import json_document, render
from pinsync.rules.analysis import Analysis


class Extras:
    """What is reported beside the findings. Functions take "full" or "markdown"."""

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.edits = ""
        self.results: Callable[[str], str] = lambda format: ""
        self.change: Callable[[str], str] = lambda format: ""
        self.only_new = False
        self.verbose = False
        self.exit_code = 0


def check_report(
    analysis: Analysis,
    findings: Sequence[Finding],
    format: str,
    extras: Extras,
    colour: bool = False,
) -> tuple[str, str]:
    """For stdout, and for stderr."""
    if format == "json":
        return json_document(findings, coverage_fields(analysis) | extras.fields), ""
    covered, root = coverage(analysis, format, extras.verbose), analysis.project.root
    if format == "sarif":
        # Code scanning tells old alerts from new by itself, and closes those that it is not sent.
        aside = extras.edits + extras.results("full") + extras.change("full") + covered
        return render(findings, format, root=root), aside
    shown = [each for each in findings if each.is_new or not extras.only_new]
    report = render(shown, format, root=root, colour=colour)
    old = _old_findings([each for each in findings if extras.only_new and not each.is_new])
    if format == "markdown":
        edits = extras.edits and f"{markdown_block(extras.edits.rstrip())}\n"
        old = old and f"{markdown_text(old)}\n"
        parts = [report, old, edits, extras.change(format), extras.results(format), covered]
        return "\n".join(filter(None, parts)), ""
    about_change = (old and f"{one_line(old)}\n") + extras.change("full")
    if results := extras.results("full"):
        parts = [extras.edits, report + about_change, results, covered]
    else:
        parts = [extras.edits, report + about_change + covered]
    return "\n".join(filter(None, parts)), ""


def _old_findings(findings: Sequence[Finding]) -> str:
    if not findings:
        return ""
    errors_first = sorted(findings, key=lambda each: each.severity != "error")
    named = (f"{f.rule} in {f.location.path}" if f.location else f.rule for f in errors_first)
    some = listed(dict.fromkeys(named), most=2)
    return f"Left out: {counted(len(findings), 'finding')} that the base had too ({some})."
