"""All that `pinsync init` would write, worked out before anything is."""

import codecs
import os
import posixpath
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pinsync.adopt.hook import HOOK_FILE, hook_entry, with_hook
from pinsync.adopt.proposal import Proposal, Wishes, propose
from pinsync.adopt.settings_file import with_entries, without_own_probes
from pinsync.adopt.source import Source, own_source
from pinsync.adopt.trials.model import Trials
from pinsync.adopt.workflow import free_workflow_path, imports_from_submodules, workflow
from pinsync.edits.transaction import Change, editing, write_all
from pinsync.model.errors import InputError, PinsyncError
from pinsync.model.settings import Settings
from pinsync.repository import git
from pinsync.repository.manifests.text import Text
from pinsync.repository.manifests.toml import Document
from pinsync.repository.project import Project, existing_folder, open_project
from pinsync.repository.settings.load import OWN_FILE, PYPROJECT
from pinsync.repository.settings.parse import parse_settings
from pinsync.system.paths import contained_path


class Plan(NamedTuple):
    """The files to write, and the choices behind them."""

    # The top of the git checkout, where pre-commit and GitHub look. The changes' paths start here.
    top: Path
    is_checkout: bool
    changes: list[Change]
    proposal: Proposal
    # As they will be.
    settings: Settings
    source: Source | None
    adds_hook: bool
    adds_workflow: bool


def plan(path: Path, wishes: Wishes, trials: Trials | None = None) -> Plan:
    """With `trials`, the tests that they kept replace those that an earlier `init` chose."""
    root = existing_folder(path)
    checkout = _checkout(root)
    with editing(checkout or root):
        return _plan(open_project(path), wishes, checkout, trials)


def _plan(project: Project, wishes: Wishes, checkout: Path | None, trials: Trials | None) -> Plan:
    top = checkout or project.root
    folder = "/".join(project.root.relative_to(top).parts)
    home = _home_of_settings(project.root)
    name = home or OWN_FILE
    text = _text(project.root, name).replace("\r\n", "\n")
    is_replacing = bool(trials and trials.kept)
    replaced = without_own_probes(name, text)[1] if is_replacing else []
    staying = tuple(probe for probe in project.settings.probes if probe.name not in replaced)
    project = project._replace(settings=project.settings._replace(probes=staying))
    proposal = propose(project, wishes, is_first=home is None, trials=trials)
    source = own_source()
    add_settings = partial(_with_settings, name, proposal, is_replacing)
    chosen = _parsed(project.root, name, add_settings(text))
    settings = list(_change(top, posixpath.join(folder, name), add_settings))
    entry = hook_entry(source, top, folder)
    hook = list(_change(top, HOOK_FILE, lambda text: with_hook(text, entry, folder)))
    path = free_workflow_path(top, folder)
    with_submodules = imports_from_submodules(project.root, chosen.probes)
    write_gate = partial(workflow, source, top, folder, with_submodules=with_submodules)
    gate = list(_change(top, path, lambda _: write_gate())) if path else []
    changes = settings + hook + gate
    return Plan(top, bool(checkout), changes, proposal, chosen, source, bool(hook), bool(gate))


def write(plan: Plan) -> None:
    with editing(plan.top):
        write_all(plan.top, plan.changes)


def _checkout(root: Path) -> Path | None:
    """A folder that git ignores is no part of the checkout around it."""
    try:
        top = git.run(root, "rev-parse", "--show-toplevel").removesuffix(b"\n")
        ignored = git.run(root, "ls-files", "-oi", "--exclude-standard", "--directory")
    except PinsyncError:
        return None
    return None if ignored.startswith(b"./\n") else Path(os.fsdecode(top))


def _home_of_settings(root: Path) -> str | None:
    own, pyproject = _text(root, OWN_FILE), _text(root, PYPROJECT)
    if not own and "pinsync" in pyproject and "pinsync" in tomllib.loads(pyproject).get("tool", ()):
        return PYPROJECT
    return OWN_FILE if tomllib.loads(own) else None


def _with_settings(name: str, proposal: Proposal, is_replacing: bool, text: str) -> str:
    if not proposal.entries:
        return text
    start = without_own_probes(name, text)[0] if is_replacing else text
    new = with_entries(name, start, proposal.entries)
    return text if tomllib.loads(new) == tomllib.loads(text) else new


def _parsed(root: Path, name: str, text: str) -> Settings:
    top = Document(Text(name, text)).top
    try:
        return parse_settings(top if name == OWN_FILE else top["tool"]["pinsync"], root)
    except InputError as error:
        raise InputError(f"with the new settings, {error.message}", name) from None


def _change(top: Path, path: str, edit: Callable[[str], str]) -> Iterator[Change]:
    """An edit sees plain text. The file keeps its line ends and its byte order mark."""
    file = (top / contained_path(top, path)).resolve()
    path = file.relative_to(top).as_posix()
    before = _text(top, path)
    old = file.read_bytes() if file.exists() else None
    is_crlf = 0 < before.count("\r\n") == before.count("\n")
    after = edit(before.replace("\r\n", "\n")).replace("\n", "\r\n") if is_crlf else edit(before)
    if after != before:
        mark = codecs.BOM_UTF8 if old and old.startswith(codecs.BOM_UTF8) else b""
        yield Change(path, old, mark + after.encode())


def _text(root: Path, path: str) -> str:
    try:
        return (root / path).read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise InputError("this file is not UTF-8 text; save it as UTF-8", path) from None
