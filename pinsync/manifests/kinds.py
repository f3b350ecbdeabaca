"""Which reader a file belongs to, from its path alone."""

import re
from typing import cast

from pinsync.manifests.model import Kind

_DOCKERFILE = r"(?:.*[._-])?(?:docker|container)file(?:[._-].*)?"
_BY_NAME = re.compile(
    r"(?P<pyproject>pyproject(?:[._-].+)?\.toml|uv\.toml)"
    r"|(?P<lock>(?:uv|poetry|pdm)\.lock|pylock(?:\.[^.]+)?\.toml)"
    r"|(?P<setup_cfg>setup\.cfg)|(?P<setup_py>setup\.py)"
    r"|(?P<conda>(?:.*[._-])?(?:environment|env|conda)(?:[._-].*)?\.ya?ml)"
    r"|(?P<listing>.*\.(?:txt|in))"
    r"|(?P<doc>.*\.(?:md|mdx|rst))"
    rf"|(?P<script>.*\.(?:sh|bash|ya?ml)|makefile|(?!.*\.(?:py|png|json|dockerignore)$){_DOCKERFILE})"
)
_LISTING = re.compile(r"requirements|constraints|(?:^|[/_.-])(?:reqs?|pins|overrides)[/_.-]")
# What a project once shipped is no advice.
_HISTORY = re.compile(r"(?:^|/)(?:change_?log|changes|history|news|release[_-]?notes)\b")
_WORKFLOWS = re.compile(r"(?:^|/)\.(?:github|buildkite|gitlab|circleci)/")
_AUTOMATION = re.compile(
    r"(?:^|[/_.-])(?:github|buildkite|gitlab|circleci|ci|workflows?|pipelines?|action|docker"
    r"|compose|cloudbuild|buildspec|pre-commit|environment|env|conda)[/_.-]"
)
_UNINTERESTING = (".json", ".cu", ".cuh", ".cpp", ".h", ".hpp", ".rs", ".png", ".js", ".ts")


def kind_of(path: str) -> Kind | None:
    if path.endswith(_UNINTERESTING) or (path.endswith(".py") and not path.endswith("setup.py")):
        return None
    path = path.lower()
    match = _BY_NAME.fullmatch(path.rpartition("/")[2])
    match match and match.lastgroup:
        case "listing":
            return "requirements" if _LISTING.search(path) and "cmakelists" not in path else None
        case "doc" if _HISTORY.search(path):
            return None
        case "conda" if _WORKFLOWS.search(path):
            return "script"
        case str(group):
            return cast(Kind, group.replace("_", "."))
    return None


def is_data(path: str) -> bool:
    """Whether this is YAML that no CI runs, such as a deployment recipe."""
    return path.endswith((".yml", ".yaml")) and not _AUTOMATION.search(path.lower())


def is_variant(path: str) -> bool:
    """Whether this is a root for another platform, such as pyproject_rocm.toml."""
    name = path.rpartition("/")[2].lower()
    return name.startswith("pyproject") and name != "pyproject.toml"
