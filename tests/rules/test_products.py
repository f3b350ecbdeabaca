"""Targets that are named as products."""

from types import SimpleNamespace

import pytest

from pinsync.cli.main import _parser
from pinsync.cli.options import load_project
from pinsync.evidence.format import dump
from pinsync.evidence.model import CaseResult, Conditions, Record
from pinsync.evidence.sources import digest_definition
from pinsync.model import targets
from pinsync.model.pins import Pins
from pinsync.repository.project import open_project
from pinsync.rules.analysis import Analysis
from pinsync.rules.kernels import root_stacks
from pinsync.verify.executor import Host
from pinsync.verify.plan import Planner, Subject
from pinsync_kernels.targets import PRODUCTS, TARGETS
from tests.support.checkout import commit, pins

FILES = {"requirements.txt": pins("4.6.2", "0.6.4"), "probe.py": ""}
PACKAGES = Pins.parse("4.6.2,0.6.4").packages


def settings(names, more=""):
    return {"pinsync.toml": f"targets = {names}\n[probes.mine]\nfunction = 'probe.py:run'\n{more}"}


def test_the_worker_knows_the_same_products_and_the_same_usual_ones():
    ours = {word: gpu for gpu, words in targets._PRODUCTS.items() for word in words}
    assert ours == {word: f"sm_{figures[0]}" for word, figures in PRODUCTS.items()}
    for gpu, (usual, *_) in targets._PRODUCTS.items():
        assert TARGETS[gpu].product == PRODUCTS[usual][1]
    for architecture, name, *_ in PRODUCTS.values():
        assert targets.parse_target(name) == f"sm_{architecture}"


@pytest.mark.parametrize(
    ("names", "more", "words", "products"),
    [
        (["B200"], "", [], [""]),
        (["NVIDIA GB200"], "", [], ["gb200"]),
        (["sm_100", "GB200"], "", [], ["", "gb200"]),
        (["GB200"], "", ["--target=sm_100"], ["gb200"]),
        (["GB200"], "", ["--target=B200"], [""]),
        (["B200"], "targets = ['gb200']", [], ["gb200"]),
    ],
)
def test_own_probes_run_as_each_product(tree, names, more, words, products):
    root = tree(FILES | settings(names, more))
    project = load_project(_parser("verify").parse_args(["verify", str(root), *words]))
    executor = SimpleNamespace(host=lambda target: Host("3.11", "2"))
    source = SimpleNamespace(digest="d", folder=root)
    planner = Planner(root, project.settings, {}, (), 1, source, executor)
    own, built_in = (
        list(planner.tasks(Subject(PACKAGES, "cu13", ()), p)) for p in planner.suites()
    )

    assert [task.conditions.product for task in own] == products
    assert len({task.key for task in own}) == len(products)
    assert [task.conditions.product for task in built_in] == [""]


@pytest.mark.parametrize(
    ("names", "verdicts", "is_proven"),
    [
        (["GB200"], {"": "compiled"}, True),
        (["GB200"], {"": "failed", "gb200": "compiled"}, True),
        (["GB200"], {"": "compiled", "gb200": "failed"}, False),
        (["GB200"], {"": "compiled", "gb200": "unsupported"}, False),
        (["B200"], {"gb200": "compiled"}, False),
        (["B200"], {"": "compiled", "gb200": "failed"}, True),
        (["B100", "GB200"], {"gb200": "compiled"}, False),
        (["B100", "GB200"], {"gb200": "compiled", "b100": "compiled"}, True),
    ],
)
def test_which_records_count(tree, names, verdicts, is_proven):
    root = tree(FILES | settings(names))
    source = digest_definition(root, open_project(root).settings.probes[0])
    packages = tuple(sorted(PACKAGES.items()))
    usual = Conditions(packages, "cu13", "mine", "sm_100", "3.11", "2", source)
    records = [
        Record(usual._replace(product=product), {"mine/run": CaseResult(verdict)})
        for product, verdict in verdicts.items()
    ]
    tree({"constraints/evidence.json": dump(records)})

    (stack,) = root_stacks(Analysis(open_project(root)))
    assert stack.is_proven_by_project == is_proven


def test_init_keeps_the_product_and_dropping_it_weakens_the_proof(cli, tree):
    root = tree(FILES)
    found = cli("init", root, "--target=H100", "--target=gb200", "--yes", "--format=json").json
    assert found["settings"]["targets"] == ["sm_90", "GB200"]
    assert (
        cli("init", root, "--target=sm_90", "--target=sm_100", "--format=json").json["files"] == []
    )
    commit(root)
    tree({"pinsync.toml": (root / "pinsync.toml").read_text().replace("GB200", "B200")})
    assert "no longer rehearses as GB200" in cli("check", root, "--base", "HEAD").out
