"""Which reader a file belongs to, from its path alone."""

import re
from functools import cache

from pinsync.repository.manifests.model import Kind

# Folders whose contents the repository does not ship.
ASIDE = re.compile(
    r"(?:^|/)(?:tests?|examples?|docs?|bench|benchmarks?|third_?party|3rdparty|vendor|external)/"
)

_BY_NAME: dict[str, Kind] = {
    "setup.py": "setup.py",
    "setup.cfg": "setup.cfg",
    "uv.toml": "pyproject",
    "uv.lock": "lock",
    "poetry.lock": "lock",
    "pdm.lock": "lock",
    "makefile": "script",
}
_LISTINGS = {"requirements", "constraints", "req", "reqs", "pins", "overrides"}
_CONDA = {"environment", "env", "conda"}
_WORKFLOWS = {"github", "buildkite", "gitlab", "circleci"}
_AUTOMATION = {
    *_CONDA,
    *_WORKFLOWS,
    *("ci", "workflow", "workflows", "pipeline", "pipelines", "action", "commit"),
    *("docker", "compose", "cloudbuild", "buildspec"),
}
# What a project once shipped is no advice.
_HISTORY = (
    "changelog",
    "change_log",
    "changes",
    "history",
    "news",
    "release_notes",
    "release-notes",
)
_NEVER = (".py", ".json", ".cu", ".cuh", ".cpp", ".h", ".hpp", ".rs", ".png", ".dockerignore")


def kind_of(path: str) -> Kind | None:
    """Called for every file of the repository, so the common answers come first."""
    if path.endswith(_NEVER) and not path.endswith("setup.py"):
        return None
    path = path.lower()
    name = path.rpartition("/")[2]
    match name.rpartition(".")[2]:
        case "md" | "mdx" | "rst":
            return None if is_history(path) else "doc"
        case "yml" | "yaml":
            is_conda = ("env" in name or "conda" in name) and _CONDA & _words(name)
            return "conda" if is_conda and not _WORKFLOWS & _words(path) else "script"
        case "sh" | "bash":
            return "script"
        case "txt" | "in" if name != "cmakelists.txt":
            return "requirements" if "requirements" in name or _LISTINGS & _words(path) else None
        case "toml" if name.startswith("pyproject"):
            return "pyproject"
        case "toml" if name.startswith("pylock."):
            return "lock"
    return "script" if is_image(name) else _BY_NAME.get(name)


def is_history(path: str) -> bool:
    return any(part.startswith(_HISTORY) for part in path.lower().split("/"))


def is_image(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return ("dockerfile" in name or "containerfile" in name) and not name.endswith(".sh")


def _words(path: str) -> set[str]:
    return set(re.split(r"[/_.-]", path))


def is_data(path: str) -> bool:
    """Whether this is YAML that no CI runs, such as a deployment recipe."""
    return path.endswith((".yml", ".yaml")) and not _AUTOMATION & _words(path.lower())


@cache
def stands_alone(path: str) -> bool:
    """Whether a script builds an environment of its own: an image, a job or a Python script."""
    return is_image(path) or is_data(path) or path.endswith(".py")


@cache
def is_variant(path: str) -> bool:
    """Whether this is a root for another platform, such as pyproject_rocm.toml."""
    name = path.rpartition("/")[2].lower()
    return name.startswith("pyproject") and name != "pyproject.toml"
