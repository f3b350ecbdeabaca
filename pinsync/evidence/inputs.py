"""The names of inputs. A file's path stands for its bytes; any other name is "KIND:SUBJECT"."""

from collections.abc import Mapping

# What a file or a module is, if it was looked for and not found.
ABSENT = "absent"
# What no input ever is, so that whatever has this stays stale.
UNKNOWN = "unknown"
# The tests that a probe's settings name.
SELECTION = "selection:"

KINDS = frozenset(
    {
        "file",  # PATH, where that has a colon
        "module",  # PATH: its module-level code
        "test-module",  # PATH: the same without its tests, and then what their decorators evaluate
        "function",  # PATH:QUALNAME
        "python-files",  # FOLDER: all of them, since another Python process was started
        "exists",  # PATH
        "import",  # FOLDER/NAME: the entries that offer such a module; * is the standard library
        "folder",  # PATH: the names in it
        "data-folder",  # PATH: the same without Python and Markdown files
        "collection",  # FOLDER/**/PATTERN: the files that pytest would find
        "pytest-settings",  # PATH
        "selection",
        "variable",  # NAME, or PREFIX*
        "local-variable",  # the same, for one that counts only on the machine that read it
        "despite",  # PACKAGE: the requirements that its imported version did not meet
        "declared",  # PACKAGE: it was installed because a manifest asked for it
        "undeclared",  # PACKAGE: it was looked for, and no manifest asked for it
        "lost",  # inputs that a merge of the file's text has dropped or mixed
    }
)


def split(name: str) -> tuple[str, str]:
    """The kind and the subject."""
    kind, colon, subject = name.partition(":")
    return (kind, subject) if colon and kind in KINDS else ("file", name)


def of_file(path: str) -> str:
    return f"file:{path}" if ":" in path else path


def has_read(inputs: Mapping[str, str], path: str) -> bool:
    """Whether this file of the repository was imported or read. Format 1 cannot tell."""
    names = (of_file(path), f"module:{path}", f"test-module:{path}")
    return any(inputs.get(name, ABSENT) != ABSENT for name in names)


def in_words(name: str) -> str:
    kind, subject = split(name)
    match kind:
        case "function" if not subject.endswith(":*"):
            path, _, function = subject.rpartition(":")
            return f"{function} in {path}"
        case "function":
            return subject.removesuffix(":*")
        case "import":
            return f"what importing {subject} finds"
        case "collection":
            return f"the files that match {subject}"
        case "folder" | "data-folder":
            return f"the files in {subject}/"
        case "python-files":
            return "a Python file"
        case "variable" | "local-variable":
            return f"${subject}"
        case "selection":
            return "the selection of tests"
        case "lost":
            return "the evidence file, by a merge or an edit"
    return subject


def essence(state: str) -> str:
    """A part of a file is stored as "DIGEST@FILE", so that an unchanged file is not parsed."""
    return state.partition("@")[0]


def portable(inputs: Mapping[str, str]) -> dict[str, str]:
    """Those that mean the same on another machine."""
    return {name: state for name, state in inputs.items() if not name.startswith("local-variable:")}
