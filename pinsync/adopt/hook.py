"""Adding pinsync to a .pre-commit-config.yaml, of which every other byte stays."""

import json
import re
import shlex
import sysconfig
import textwrap
from pathlib import Path
from typing import Any

import yaml

from pinsync.adopt.source import Source
from pinsync.model.errors import InputError

HOOK_FILE = ".pre-commit-config.yaml"

_FROM_GIT = """\
- repo: {url}
  rev: "{commit}"
  hooks:
    - id: pinsync
      args: {arguments}
      # Where pre-commit's virtualenv is older than 20.36, name a version, such as python3.12.
      language_version: ">=3.11"
"""
_INSTALLED = """\
- repo: local
  hooks:
    - id: pinsync
      name: pinsync check
      # Runs the pinsync in this folder, or else the one on the PATH.
      entry: >-
        sh -c 'PATH="$0:$PATH" exec pinsync check "$@"' {scripts}
      args: {arguments}
      language: system
      pass_filenames: false
      always_run: true
"""


def hook_entry(source: Source | None, top: Path, folder: str) -> str:
    """An item of `repos` that judges each commit against HEAD. `folder` starts at `top`."""
    words = ["--base=HEAD", "--only-new", *([f"./{folder}"] if folder else [])]
    arguments = json.dumps(words, ensure_ascii=False)
    if source:
        return _FROM_GIT.format(arguments=arguments, **source._asdict())
    scripts = Path(sysconfig.get_path("scripts"))
    if scripts.is_relative_to(top):
        scripts = scripts.relative_to(top)
    return _INSTALLED.format(arguments=arguments, scripts=shlex.quote(str(scripts)))


def with_hook(text: str, entry: str, folder: str) -> str:
    """The entry goes first, since a list has a plain start and no plain end."""
    before = _load(text) or {}
    repos = (before.get("repos") or []) if isinstance(before, dict) else None
    if not isinstance(repos, list):
        raise InputError("this is not pre-commit's format, which has a list `repos`", HOOK_FILE)
    if any(_checks(repo, folder) for repo in repos):
        return text
    new = _inserted(text, entry)
    if _is_yaml(new) and _load(new) == before | {"repos": [*_load(entry), *repos]}:
        return new
    raise InputError(f"pinsync cannot add to this form of `repos`; add:\n{entry}", HOOK_FILE)


def _checks(repo: Any, folder: str) -> bool:
    hooks = repo.get("hooks") if isinstance(repo, dict) else None
    return isinstance(hooks, list) and any(
        str(hook.get("id")).startswith("pinsync") and names_folder(str(hook), folder)
        for hook in hooks
        if isinstance(hook, dict)
    )


def names_folder(text: str, folder: str) -> bool:
    """Whether a hook or a workflow has the folder as one word. The top needs no mention."""
    word = rf"""[\s[]["']?(?:\./)?{re.escape(folder)}/?(?:[\s"']|$)"""
    return not folder or bool(re.search(word, text))


def _inserted(text: str, entry: str) -> str:
    top = yaml.compose(text, yaml.SafeLoader)
    pairs = top.value if isinstance(top, yaml.MappingNode) else []
    key, repos = next(((k, v) for k, v in pairs if k.value == "repos"), (None, None))
    if text and not text.endswith("\n") and not (repos and repos.value):
        text += "\n"
    if key is None or repos is None:
        return f"{text}repos:\n{textwrap.indent(entry, '  ')}"
    start, end = repos.start_mark.index, repos.end_mark.index
    if repos.value and getattr(repos, "flow_style", False):
        item = json.dumps(_load(entry)[0], ensure_ascii=False)
        inside = text.index("[", start) + 1
        return f"{text[:inside]}{item}, {text[inside:]}"
    if isinstance(repos, yaml.SequenceNode) and repos.value:
        dashes = (t for t in yaml.scan(text) if isinstance(t, yaml.BlockEntryToken))
        column = next(t.start_mark.column for t in dashes if t.start_mark.index >= start)
    else:
        column, text = key.start_mark.column + 2, text[:start].rstrip(" ") + text[end:]
    below = text.find("\n", key.end_mark.index) + 1
    return text[:below] + textwrap.indent(entry, " " * column) + text[below:]


def _is_yaml(text: str) -> bool:
    try:
        _load(text)
    except InputError:
        return False
    return True


def _load(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise InputError(
            f"this is not YAML: {problem}", HOOK_FILE, mark and mark.line + 1
        ) from None
