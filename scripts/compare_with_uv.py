"""Compare the stacks that `pinsync check` judges with what real uv resolves.

    python scripts/compare_with_uv.py REPOSITORY... [--index-url URL]

For each pyproject.toml section and requirements file that has a judged stack, uv compiles the file
itself. `check --online` must agree with it on every member. Offline, a stack that is called exact
or proven must. Exits 1 if one does not.

uv gets one index and no other. It may build a package that has no wheel to read its needs, so give
this only repositories that you trust.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from packaging.version import Version
from uv import find_uv_bin

from pinsync.index.client import default_index
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL
from pinsync.model.settings import SourceOptions
from pinsync.repository.discovery import installs
from pinsync.repository.installs import Install
from pinsync.repository.project import open_project
from pinsync.repository.settings.load import load_settings
from pinsync.solve.online import OnlineResolver, python_for

MEMBERS = Knowledge().members
VARIABLES = {
    name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))
}
VARIABLES |= {"PIP_CONFIG_FILE": os.devnull}
_INDEX_OPTION = re.compile(r"(?m)^(?:--(?:extra-)?index-url|--find-links|-[if])\b.*$")
_SECONDS_FOR_UV = 180

Stack = dict[str, Any]


def judged(root: Path, *options: str) -> list[Stack]:
    command = [sys.executable, "-m", "pinsync", "check", str(root), "--format=json", *options]
    done = subprocess.run(command, env=VARIABLES, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(f"pinsync exited with {done.returncode}: {done.stderr}")
    return json.loads(done.stdout)["stacks"]


def as_a_list(install: Install) -> dict[str, str]:
    """The files that give uv an install's own lines, less those that name a URL or a folder."""
    files = {"requirement": "", "constraint": "", "override": ""}
    from_urls = {each.name for each in install.declarations if each.url}
    for each in install.declarations:
        if each.role in files and each.name not in from_urls and not each.scope:
            extras = f"[{','.join(each.extras)}]" if each.extras else ""
            marker = f"; {each.marker}" if each.marker else ""
            files[each.role] += f"{each.name}{extras}{each.releases}{marker}\n"
    files["exclude"] = "\n".join(sorted(from_urls | install.exclusions))
    return files


def with_uv(root: Path, install: Install, index: str) -> tuple[dict[str, str] | None, str]:
    """uv's picks, or None, and a word on how it got them or why it did not.

    The file goes to uv as it is. Where it names other hosts or needs a build of the project
    itself, uv gets the file's lines instead, as pinsync has read them.
    """
    path = root / install.path
    python = python_for(install.requires_python, ".".join(map(str, sys.version_info[:3])))
    words = [
        *(
            find_uv_bin(),
            "pip",
            "compile",
            "--no-header",
            "--no-annotate",
            "--python",
            sys.executable,
        ),
        *("--default-index", index, "--python-platform", f"{install.machine}-manylinux_2_39"),
        *(("--python-version", python) if python else ()),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        locked = Path(scratch, "locked.txt")
        locked.write_text("".join(f"{name}=={version}\n" for name, version in install.locked))
        words += ["-o", str(locked)]
        if is_self_contained(path, install):
            kind, _, name = install.section.partition(":")
            words += [path.name, *((f"--{kind}", name) if name else ())]
            folder, how = path.parent, "the file"
        else:
            for role, text in as_a_list(install).items():
                Path(scratch, f"{role}s.in").write_text(text)
            words += ["requirements.in", "-c", "constraints.in", "--overrides", "overrides.in"]
            words += ["--excludes", "excludes.in"]
            for package, date in install.cutoffs:
                words += (
                    ["--exclude-newer-package", f"{package}={date}"]
                    if package
                    else ["--exclude-newer", date]
                )
            folder, how = Path(scratch), "its lines"
        try:
            done = subprocess.run(
                words,
                cwd=folder,
                env=VARIABLES,
                capture_output=True,
                text=True,
                timeout=_SECONDS_FOR_UV,
            )
        except subprocess.TimeoutExpired:
            return None, "uv took too long"
    if done.returncode:
        return None, " ".join(done.stderr.split())[:200]
    pins = re.findall(r"(?m)^([\w.-]+)==([^\s;]+)", done.stdout)
    return {name: Version(version).public for name, version in pins}, how


def is_self_contained(path: Path, install: Install) -> bool:
    if path.name.startswith("pyproject"):
        needs_more = re.search(
            r"(?m)^dynamic *=[^\]]*dependencies|tool\.uv\.(?:index|sources)", path.read_text()
        )
        if needs_more or path.name != "pyproject.toml" or install.section == "build":
            return False
    elif path.suffix not in (".txt", ".in"):
        return False
    is_elsewhere = (each.url or "+" in str(each.specifier) for each in install.declarations)
    return not (install.indexes or any(is_elsewhere))


def differences(stack: Stack, picked: dict[str, str]) -> list[str]:
    found = []
    for name, member in MEMBERS.items():
        ours, theirs = stack["packages"].get(name), picked.get(name)
        is_left_out = ours is None and member.everywhere
        if ours != theirs and not is_left_out:
            found.append(f"{name} {ours} against {theirs}")
    cuda = "cu13" if f"{DSL}-libs-cu13" in picked else "cu12"
    if DSL in picked and stack["cuda"] != cuda:
        found.append(f"{stack['cuda']} against {cuda}")
    return found


def every_install(root: Path, index: str) -> dict[tuple[str, str, str], Install]:
    """Those that uv can be asked about: no script, no lock, and no file that has several."""
    with closing(OnlineResolver(SourceOptions(index))) as resolver:
        settings = load_settings(root)._replace(online=resolver, policy="exact")
        found = installs(open_project(root, settings))
    by_place: dict[tuple[str, str, str], list[Install]] = {}
    for each in found:
        if not (each.is_script or each.is_lock):
            by_place.setdefault((each.path, each.section, each.machine), []).append(each)
    return {place: alike[0] for place, alike in by_place.items() if len(alike) == 1}


def compare(root: Path, index: str, counts: Counter[str]) -> None:
    reports = {"online": judged(root, "--online", "--index-url", index), "offline": judged(root)}
    known = every_install(root, index)
    answers: dict[Install, tuple[dict[str, str] | None, str]] = {}
    for mode, stacks in reports.items():
        for stack in stacks:
            install = known.get((stack["path"], stack["section"], stack["machine"]))
            if install is None or stack["combined"]:
                continue
            if install not in answers:
                answers[install] = with_uv(root, install, index)
            picked, how = answers[install]
            claim = "proven" if mode == "offline" and stack["proven"] else stack["certainty"]
            different = differences(stack, picked) if picked is not None else []
            outcome = "no answer" if picked is None else "differs" if different else "agrees"
            is_promised = mode == "online" or claim != "forecast"
            counts[f"{mode}, {claim}: {outcome}"] += 1
            counts["wrong"] += is_promised and bool(different)
            place = f"{root.name}/{install.path} {install.section} {install.machine}"
            print(
                f"{place}: {mode}, {claim}: {outcome} ({'; '.join(different) or how})", flush=True
            )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--index-url", help="default: uv's own")
    arguments = parser.parse_args()
    os.environ.clear()
    os.environ.update(VARIABLES)
    counts: Counter[str] = Counter()
    for repository in arguments.repositories:
        compare(repository.resolve(), arguments.index_url or default_index(), counts)
    wrong = counts.pop("wrong", 0)
    for outcome, count in sorted(counts.items()):
        print(f"{count:4} {outcome}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
