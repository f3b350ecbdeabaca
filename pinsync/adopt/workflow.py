"""A GitHub workflow that judges each change against its base."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from string import Template

from pinsync.adopt.hook import names_folder
from pinsync.adopt.source import Source
from pinsync.model.errors import InputError, PinsyncError
from pinsync.model.probes import ProjectProbe
from pinsync.repository import git
from pinsync.repository.submodules import submodules

SOURCE_VARIABLE = "PINSYNC_SOURCE"
_FOLDER = ".github/workflows"
_RUNS_PINSYNC = re.compile(r"(?m)^[^#\n]*(?:uses:[^\n]*/pinsync@|\bpinsync check\b)")
_USUAL_BRANCHES = ["main", "master"]


class _Yaml(Template):
    """Its fields start with `%`, since `$` and braces belong to GitHub and to the shell."""

    delimiter = "%"


_WORKFLOW = _Yaml("""\
name: pinsync
on:
  pull_request:
  merge_group:
  # Pull requests can read only the caches of their own and of the default branch.
  push:
    branches: %branches
permissions:
  contents: read
concurrency:
  group: %job-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true
jobs:
  %job:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          # A pull request's base is the parent of its merge commit. Others lie further back.
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
          persist-credentials: false%submodules
      - name: Cache the wheels
        uses: actions/cache@v4
        with:
          path: ~/.cache/pinsync/wheels
          key: %job-wheels-${{ hashFiles('**/pyproject.toml', '**/requirements*.txt') }}
          restore-keys: %job-wheels-
      - name: Restore earlier results
        id: results
        uses: actions/cache/restore@v4
        with:
          path: ~/.cache/pinsync/results
          key: %job-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: %job-results-
%check
      - name: Keep the results, whether they passed or not
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/pinsync/results
          key: ${{ steps.results.outputs.cache-primary-key }}
""")
_WITH_SUBMODULES = "\n          submodules: true"
_BY_ACTION = _Yaml("""\
      - name: pinsync check
        uses: %action
        with:
          path: %path
          online: true
          verify: true
          only-new: true
          prune: true""")
_BY_PIP = _Yaml("""\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install pinsync
        env:
          # Written here, since pull requests from forks are not given the repository's variables.
          %variable: %requirement
        run: pip install "${%variable:?write git+URL@COMMIT of pinsync in this workflow}"
      - name: Check the change
        env:
          FOLDER: %path
          BASE: >-
            ${{ github.event.merge_group.base_sha
            || github.event_name == 'push' && github.event.before || 'HEAD^' }}
        run: |
          change=(--base "$BASE" --only-new)
          if ! git cat-file -e "$BASE^{commit}"; then
            echo "::notice::There is no base to compare with, so all findings count."
            change=()
          fi
          pinsync check "${change[@]}" --online --verify \\
            --format github --summary "$GITHUB_STEP_SUMMARY" "$FOLDER"
      - name: Keep the caches small
        run: pinsync cache prune --older-than 14""")


def free_workflow_path(top: Path, folder: str) -> str | None:
    """None where a workflow checks the folder already."""
    files = (file for file in (top / _FOLDER).glob("*.y*ml") if file.is_file())
    texts = {file.name: file.read_text("utf-8", "replace") for file in files}
    if any(_RUNS_PINSYNC.search(text) and names_folder(text, folder) for text in texts.values()):
        return None
    names = ("pinsync.yml", *(f"pinsync-{number}.yml" for number in range(2, len(texts) + 2)))
    return f"{_FOLDER}/{next(name for name in names if name not in texts)}"


def workflow(source: Source | None, top: Path, folder: str, *, with_submodules: bool) -> str:
    if "${{" in folder:
        raise InputError("GitHub would take this folder's name for an expression", folder)
    path = json.dumps(f"./{folder}" if folder else ".", ensure_ascii=False)
    if source and source.action:
        check = _BY_ACTION.substitute(action=source.action, path=path)
    else:
        requirement = f"git+{source.url}@{source.commit}" if source else '""'
        check = _BY_PIP.substitute(variable=SOURCE_VARIABLE, requirement=requirement, path=path)
    return _WORKFLOW.substitute(
        branches=json.dumps(_default_branches(top), ensure_ascii=False),
        job=_job_name(folder),
        submodules=_WITH_SUBMODULES if with_submodules else "",
        check=check,
    )


def imports_from_submodules(root: Path, probes: Iterable[ProjectProbe]) -> bool:
    """Submodules can be large or private, so the workflow fetches them only for a probe."""
    folders = [folder for probe in probes for folder in probe.python_path]
    return any(each.holds(folder) for each in submodules(root) for folder in folders)


def _job_name(folder: str) -> str:
    """A required check goes by this name, so each folder's job has its own."""
    return "-".join(["pinsync", *re.findall(r"[A-Za-z0-9_]+", folder)])[:99]


def _default_branches(top: Path) -> list[str]:
    with suppress(PinsyncError):
        branch = git.run(top, "symbolic-ref", "refs/remotes/origin/HEAD").decode(errors="replace")
        return [branch.strip().removeprefix("refs/remotes/origin/")]
    return _USUAL_BRANCHES
