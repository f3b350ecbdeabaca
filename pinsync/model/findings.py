"""What `check` and `doctor` have to say, as data."""

from typing import Literal, NamedTuple, TypeAlias

Severity: TypeAlias = Literal["error", "warning"]


class Location(NamedTuple):
    """A stretch of one line. Lines and columns count characters, from 1."""

    # With forward slashes, relative to the checked folder.
    path: str
    line: int
    column: int = 1
    # One past the last character; 0 marks no stretch.
    end_column: int = 0
    # The whole line, without its ending.
    excerpt: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Related(NamedTuple):
    """The other side of a conflict."""

    location: Location
    label: str


class Finding(NamedTuple):
    """One fault: where it is, why, and what to do."""

    rule: str
    severity: Severity
    # None where no line is at fault, as in an installed environment.
    location: Location | None
    message: str
    # What to do next, as a command where there is one.
    remedy: str
    related: tuple[Related, ...] = ()
    notes: tuple[str, ...] = ()
    # The repository's own probe whose results it is about, if it is about any.
    probe: str = ""
    # Whether a change brought it. None where there is no base, or it was not asked.
    is_new: bool | None = None
