"""Compare the stacks that `pinsync check` judges with what real uv resolves.

    python scripts/compare_with_uv.py REPOSITORY... [--index-url URL]

uv compiles each pyproject.toml section and requirements file that `check` judges.
`check --online` must agree with it on every member. Offline, a stack that is called exact
or proven must. Exits 1 if one does not.

uv gets one index and no other. It may build a package that has no wheel to read its needs, so give
this only repositories that you trust.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

from pinsync.index.client import default_index
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL
from pinsync.model.settings import SourceOptions
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.repository.project import open_project
from pinsync.repository.settings.load import load_settings
from pinsync.rules.analysis import Analysis
from pinsync.solve.online import OnlineResolver, python_for

MEMBERS = Knowledge().members
VARIABLES = {
    name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))
}
VARIABLES |= {"PIP_CONFIG_FILE": os.devnull}
_INDEX_OPTION = re.compile(r"(?m)^(?:--(?:extra-)?index-url|--find-links|-[if])\b.*$")
_SECONDS_FOR_UV = 180


def as_a_list(install: Install, left_out: frozenset[str]) -> dict[str, str]:
    """The files that give uv an install's own lines, less those that the index cannot meet."""
    files = {"requirement": "", "constraint": "", "override": ""}
    from_urls = left_out.union(each.name for each in install.declarations if each.url)
    for each in install.declarations:
        role = "requirement" if each.role == "copy" else each.role
        if role in files and each.name not in from_urls and not each.scope:
            extras = f"[{','.join(each.extras)}]" if each.extras else ""
            marker = f"; {each.marker}" if each.marker else ""
            files[role] += f"{each.name}{extras}{each.releases}{marker}\n"
    files["exclude"] = "\n".join(sorted(from_urls | install.exclusions))
    return files


def with_uv(
    root: Path, install: Install, left_out: frozenset[str], index: str
) -> tuple[dict[str, str] | None, str]:
    """uv's picks, or None, and a word on how it got them or why it did not.

    The file goes to uv as it is. Where it names other hosts or needs a build of the project
    itself, uv gets the file's lines instead, as pinsync has read them. `left_out` holds the
    packages that the index lacks, which would stop uv.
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
        # As `uv sync` keeps them. Where the lock forks, uv may take any between its ends.
        held = {name: install.locks(name) for name in MEMBERS if install.locks(name)}
        locked.write_text("".join(f"{n}>={v[0]},<={v[-1]}\n" for n, v in held.items()))
        # So that no build backend is fetched, such as those that download a wheel from elsewhere.
        words += ["--no-build-isolation", "--constraints", str(locked)]
        if not left_out and is_self_contained(path, install):
            kind, _, name = install.section.partition(":")
            words += [path.name, *((f"--{kind}", name) if name else ())]
            folder, how = path.parent, "the file"
        else:
            for role, text in as_a_list(install, left_out).items():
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
    # A root with half a pair may have the other half from a script.
    if any(each.role == "copy" for each in install.declarations):
        return False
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


def differences(stack: Stack | None, picked: dict[str, str]) -> list[str]:
    if stack is None:
        return [f"no stack against {DSL} {picked[DSL]}"] if DSL in picked else []
    found = []
    for name, member in MEMBERS.items():
        ours, theirs = stack.packages.get(name), picked.get(name)
        is_left_out = (ours is None and member.everywhere) or name in stack.unread
        if ours != theirs and not is_left_out:
            found.append(f"{name} {ours} against {theirs}")
    cuda = "cu13" if f"{DSL}-libs-cu13" in picked else "cu12"
    if DSL in picked and stack.cuda not in (cuda, ""):
        found.append(f"{stack.cuda} against {cuda}")
    return found


def judged(
    root: Path, resolver: OnlineResolver | None
) -> Iterator[tuple[Install, Stack | None, str]]:
    """Each list that `check` judges, with each of its stacks and what is claimed of that."""
    settings = load_settings(root)._replace(online=resolver, policy="exact", cuda=())
    analysis = Analysis(open_project(root, settings, everything=True))
    for install, assessments, _ in analysis.assessed.installs:
        if install.is_script or install.is_lock or install.is_optional:
            continue
        if not assessments:
            yield install, None, "no stack"
        for each in assessments:
            stack = each.stack
            # A project inside the root's has the root's flavour, which uv alone cannot know.
            if analysis.assessed.settings_for(install).cuda:
                stack = stack._replace(cuda="")
            is_proven = resolver is None and each.is_proven and not stack.doubt
            yield install, stack, "proven" if is_proven else stack.certainty


def compare(root: Path, index: str, counts: Counter[str]) -> None:
    project = open_project(root, everything=True)
    ask_uv = cache(partial(with_uv, root, index=index))
    with closing(OnlineResolver(SourceOptions(index))) as resolver:
        for mode, online in (("online", resolver), ("offline", None)):
            for install, stack, claim in judged(root, online):
                picked, how = ask_uv(install, frozenset(resolver(project, install, {}).passed_over))
                different = differences(stack, picked) if picked is not None else []
                outcome = "no answer" if picked is None else "differs" if different else "agrees"
                is_promised = online is not None or claim in ("exact", "proven")
                counts[f"{mode}, {claim}: {outcome}"] += 1
                counts["wrong"] += is_promised and bool(different)
                place = " ".join(filter(None, (install.path, install.section, install.machine)))
                detail = "; ".join(different) or how
                print(f"{root.name}/{place}: {mode}, {claim}: {outcome} ({detail})", flush=True)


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
