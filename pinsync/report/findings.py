"""Findings as text, in the format asked for. Only that format's module is imported."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from pinsync.model.findings import Finding, Location
from pinsync.model.text import json_text
from pinsync.report.causes import one_per_cause

FORMATS = ("full", "concise", "json", "github", "sarif", "markdown")
# Of the other places of a finding. Code scanning shows no more.
_MOST_ANNOTATED = 100


def render(
    findings: Sequence[Finding], format: str, *, root: Path = Path(), colour: bool = False
) -> str:
    """The whole output, with its last newline. `root` is what the findings' paths start from.

    Formats for annotations and editors keep a finding for each place. The others join by cause.
    """
    if format == "json":
        return json_document(findings, {})
    if format == "github":
        from pinsync.report.github import annotations

        return annotations(_from_checkout(findings, root))
    if format == "sarif":
        from pinsync.report.sarif import log

        return log(_from_checkout(findings, root))
    if format == "markdown":
        from pinsync.report.markdown import summary

        return summary(one_per_cause(findings))

    from pinsync.report import terminal

    if format == "concise":
        return terminal.concise(findings, colour)
    return terminal.full(one_per_cause(findings), colour)


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def json_document(findings: Sequence[Finding], more: Mapping[str, Any]) -> str:
    return json_text({"findings": list(map(finding_fields, one_per_cause(findings))), **more})


def finding_fields(finding: Finding) -> dict[str, Any]:
    """A finding as JSON."""
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        **_location_fields(finding.location),
        "message": finding.message,
        "remedy": finding.remedy,
        "related": [
            {**_location_fields(other.location), "message": other.label}
            for other in finding.related
        ],
        "notes": list(finding.notes),
        "new": finding.is_new,
    }


def _location_fields(location: Location | None) -> dict[str, Any]:
    keys = ("path", "line", "column")
    return {key: getattr(location, key) if location else None for key in keys}


def _from_checkout(findings: Sequence[Finding], root: Path) -> list[Finding]:
    """GitHub reads paths from the top of the checkout, wherever the command ran."""
    folder = root.resolve()
    checkouts = (parent for parent in (folder, *folder.parents) if (parent / ".git").exists())
    top = next(checkouts, Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)

    def moved(location: Location) -> Location:
        return location._replace(path=Path(os.path.relpath(folder / location.path, top)).as_posix())

    return [
        finding._replace(
            location=finding.location and moved(finding.location),
            related=tuple(
                other._replace(location=moved(other.location))
                for other in finding.related[:_MOST_ANNOTATED]
            ),
        )
        for finding in findings
    ]
