"""Every command gives one answer about a stack, with the shipped evidence in place.

Set PINSYNC_STACKS for more stacks than the few that CI tries.
"""

import os
import random
import venv

import pytest

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.model.pins import Pins
from tests.support.index import isolate

KNOWLEDGE = Knowledge()
PAIRS = [pair for pair in KNOWLEDGE.admitted_pairs() if pair.quack.release >= (0, 6)]
FAULTS = {"known-bad", "failed-pair", "forbidden-pair", "missing-name"}
# Once `resolve` called these proven, while `check` did not.
REPORTED = [
    ({DSL: "4.6.2", QUACK: "0.6.4", TVM_FFI: "0.1.12"}, "cu13", []),
    ({DSL: "4.7.1", QUACK: "0.6.5", TVM_FFI: "0.1.16", FA4: "4.0.0b43"}, "cu13", ["sm_120"]),
]


def drawn(seed):
    draw = random.Random(seed)
    packages = draw.choice(PAIRS).packages
    packages[TVM_FFI] = draw.choice(["0.1.9", "0.1.11", "0.1.12", "0.1.16", "0.1.16", "0.1.16"])
    if draw.random() < 0.6:
        packages[FA4] = draw.choice(["4.0.0b19", "4.0.0b40", "4.0.0b43", "4.0.0b43"])
    targets = draw.sample(["sm_90", "sm_100", "sm_103", "sm_120"], draw.randrange(3))
    return packages, draw.choice(["cu12", "cu13", "cu13"]), targets


def has_fault(run):
    errors = (each for each in run.json["findings"] if each["severity"] == "error")
    return any(each["rule"] in FAULTS or each["rule"] == "unmet-requirement" for each in errors)


def environment(folder, packages, cuda):
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name, version in (packages | {f"{DSL}-libs-{cuda}": packages[DSL]}).items():
        needs = KNOWLEDGE.releases(name).get(version, ())
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {n}" for n in needs)]
        info = site / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("\n".join(lines))
        (info / "RECORD").touch()
    return folder


@pytest.mark.parametrize(
    ("packages", "cuda", "targets"),
    [*REPORTED, *map(drawn, range(int(os.environ.get("PINSYNC_STACKS", "12"))))],
)
def test_one_answer(cli, tree, stub_index, tmp_path, monkeypatch, packages, cuda, targets):
    isolate(monkeypatch, tmp_path)
    extra = {DSL: "[cu13]"} if cuda == "cu13" else {}
    text = "".join(f"{name}{extra.get(name, '')}=={packages[name]}\n" for name in packages)
    root, pair = tree({"requirements.txt": text}), Pins.core_of(packages)
    options = ["--format=json", *(f"--target={each}" for each in targets)]

    check = cli("check", root, *options)
    is_sound = not has_fault(check)
    is_proven = cli("check", root, "--require=compiled", *options).code == 0
    stack = next(iter(check.json["stacks"]), None)
    assert (is_sound, is_proven) == ((stack["sound"], stack["proven"]) if stack else (False, False))

    assert (cli("pin", pair.argument, root, *options).code == 0) == is_sound

    resolved = cli("resolve", root, "--index-url", stub_index, *options).json
    [option] = [each for each in resolved["candidates"] if Pins.core_of(each["packages"]) == pair]
    stays = option["packages"] == pair.packages and not option["adds_cu13"]
    assert (stays and option["status"] == "chosen", stays and option["proven"]) == (
        is_sound,
        is_proven,
    )

    # With no target named, doctor judges for the GPUs of this machine.
    if targets:
        python = environment(tmp_path / "env", packages, cuda)
        assert has_fault(cli("doctor", root, "--python", python, *options)) != is_sound

    for row in cli("matrix", root, "--pair", pair.argument, *options).json["rows"]:
        if (row["packages"], row["cuda"]) == (packages, cuda):
            cells = {target: cell["standing"] for target, cell in row["cells"].items()}
            assert cells == stack["targets"]

    fixed = cli("check", root, "--fix", *options).json
    assert not (is_sound and fixed["edits"])
    if fixed["edits"] or resolved["chosen"]:
        sound = (
            each for each in resolved["candidates"] if each["status"] in ("chosen", "other-series")
        )
        assert next(sound)["packages"].items() <= fixed["stacks"][0]["packages"].items()
