"""Short ways to build repositories and records, and to read findings."""

from pinsync.evidence.lookup import Evidence
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.model.targets import TARGETS
from pinsync.repository.project import open_project
from pinsync.rules.analysis import Analysis
from pinsync.rules.run import check
from pinsync.rules.wanted import wanted_versions


def pins(dsl="==4.6.2", quack="==0.6.4", *others):
    return "".join(f"{line}\n" for line in (DSL + dsl, QUACK + quack, *others))


def pyproject(*dependencies, name="app", more=""):
    """The first dependency is on line 4."""
    lines = "".join(f'  "{each}",\n' for each in dependencies)
    return f'[project]\nname = "{name}"\ndependencies = [\n{lines}]\n{more}'


def project(root, /, records=(), **settings):
    """With only the given evidence, so that no test hangs on what is shipped."""
    opened = open_project(root)
    # `pins` names no CUDA extra, and cu12 has faults that most tests are not about.
    opened = open_project(root, opened.settings._replace(**{"cuda": ("cu13",), **settings}))
    return opened._replace(evidence=Evidence(records, shipped=None))


def findings(root, /, records=(), **settings):
    return check(project(root, records, **settings))


def brief(found):
    return [f"{each.severity} {each.rule} {each.location}" for each in found]


def problems(root, **settings):
    """All but the lack of evidence."""
    return brief(each for each in findings(root, **settings) if each.rule != "unproven-pair")


def fixed(root, /, pair=None, records=(), **settings):
    """Applies the wanted versions, and gives the text of the files that changed."""
    moves = wanted_versions(Analysis(project(root, records, **settings)), pair and Pins.parse(pair))
    texts = {}
    for declaration, version in sorted(moves, key=lambda move: move[0].slot, reverse=True):
        slot = declaration.slot
        text = texts.get(slot.path) or (root / slot.path).read_bytes().decode("utf-8-sig")
        texts[slot.path] = text[: slot.start] + slot.text(version) + text[slot.end :]
    for path, text in texts.items():
        (root / path).write_bytes(text.encode())
    return texts


def records(pair="4.6.2,0.6.4", cases=None, *, targets=TARGETS, packages=(), gaps=(), **fields):
    versions = tuple(sorted({**Pins.parse(pair).packages, **dict(packages)}.items()))
    results = {
        name: CaseResult(verdict, *(("compile", "boom") if verdict == "failed" else ()))
        for name, verdict in (cases or {"canary/guard": "compiled"}).items()
    }
    conditions = Conditions(versions, "cu13", BUILT_IN, "", "3.11", "2.13", "digest")
    return [
        Record(conditions._replace(target=target, **fields), results, frozenset(gaps))
        for target in targets
    ]
