"""Findings as a Markdown summary for a pull request."""

from collections.abc import Sequence

from pinsync.model.findings import Finding
from pinsync.model.text import counted, markdown_block
from pinsync.report.page import markdown_table
from pinsync.report.terminal import block, tally

_MOST_FINDINGS = 50
# GitHub drops the whole summary of a step that writes more than 1 MiB. This leaves room for others.
SUMMARY_LIMIT = 900_000
_CUT = "\nThis summary was cut to fit; the log has the rest.\n"


def summary(findings: Sequence[Finding]) -> str:
    """Errors come first, since a long list is cut."""
    shown = sorted(findings, key=lambda each: each.severity != "error")[:_MOST_FINDINGS]
    parts = ["### pinsync", tally(findings)]
    if shown:
        rows = [(f.severity, f.rule, str(f.location or ""), f.message) for f in shown]
        parts += [
            markdown_table(("Severity", "Rule", "Where", "Finding"), rows),
            "<details><summary>Excerpts, and what to do</summary>",
            markdown_block("\n\n".join(map(block, shown))),
            "</details>",
        ]
    if more := len(findings) - len(shown):
        parts.append(f"And {counted(more, 'more finding')}, which the other formats list.")
    return "\n\n".join(parts) + "\n"


def cut_to_fit(markdown: str) -> bytes:
    """At the end of a line. A fenced block that is left open ends with the document."""
    data = markdown.encode(errors="backslashreplace")
    if len(data) <= SUMMARY_LIMIT:
        return data
    return data[:SUMMARY_LIMIT].rpartition(b"\n")[0] + _CUT.encode()
