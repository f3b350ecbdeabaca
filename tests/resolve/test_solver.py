"""The solver, and the short cuts for a whole repository, against trying every combination."""

from itertools import product

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.version import Version

from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.solve import solver
from pinsync.solve.explain import Conflict
from pinsync.solve.model import Problem
from tests.support.index import build_wheel

NAMES = (DSL, QUACK, "a", "b", "c")
VERSIONS = ("1", "2")
PAIRS = [Pins.parse(",".join(versions)) for versions in product(VERSIONS, repeat=2)]

requirements = st.builds(
    str.__add__, st.sampled_from(NAMES), st.sampled_from(["", "==1", "==2", "<2", ">1"])
)
worlds = st.fixed_dictionaries(
    {release: st.lists(requirements, max_size=2) for release in product(NAMES, VERSIONS)}
)


def is_consistent(chosen, roots, world):
    lines = [*roots, *(line for release in chosen.items() for line in world[release])]
    return all(r.name in chosen and chosen[r.name] in r.specifier for r in map(Requirement, lines))


def can_be_installed(pair, roots, world):
    choices = (zip(NAMES[2:], each, strict=True) for each in product((None, *VERSIONS), repeat=3))
    return any(
        is_consistent(pair.packages | {name: v for name, v in choice if v}, roots, world)
        for choice in choices
    )


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(world=worlds, roots=st.lists(st.sampled_from(["a", "b", "c", "a==1", "b==2"]), max_size=3))
def test_a_pair_is_refused_only_if_no_combination_has_it(resolver, tmp_path_factory, world, roots):
    folder = tmp_path_factory.mktemp("world")
    for (name, version), requires in world.items():
        build_wheel(folder, name, version, requires)
    files = {"requirements.txt": "\n".join([DSL, QUACK, *roots])}
    whole = resolver(files, "--offline", "--find-links", folder).whole
    for pair in (None, *PAIRS):
        try:
            chosen = {name: str(version) for name, version in whole.solve(pair).versions.items()}
        except Conflict as conflict:
            assert str(conflict)
            assert not any(can_be_installed(p, roots, world) for p in ([pair] if pair else PAIRS))
        else:
            assert pair is None or pair.packages.items() <= chosen.items()
            assert is_consistent(chosen, roots, world)


def test_a_cycle_that_only_an_abandoned_release_needed_is_left_out(resolver, tmp_path):
    for name, version, *requires in (
        (DSL, "1"),
        ("a", "1"),
        ("a", "2", "b"),
        ("b", "1", "c"),
        ("c", "1", "b", "a<2"),
    ):
        build_wheel(tmp_path / "links", name, version, requires)
    opened = resolver(
        {"requirements.txt": f"{DSL}\na"}, "--offline", "--find-links", tmp_path / "links"
    )
    assert opened.whole.solve(None).versions == {DSL: Version("1"), "a": Version("1")}


def test_a_dry_run_names_a_package_that_it_cannot_settle_and_goes_on(resolver, index, monkeypatch):
    monkeypatch.setattr(solver, "_MOST_ROUNDS", 30)
    index.add("shared", "1")
    index.add("shared", "2")
    index.add("firm", "1", ["shared==1"])
    for version in range(40):
        index.add("restless", str(version), [f"step-{version}"])
        index.add(f"step-{version}", "1", ["shared==2"] if version else [])
    files = {"requirements.txt": f"{DSL}==4.6.2\n{QUACK}\nfirm\nrestless\n"}
    solution = resolver(files, "--index-url", index.url).whole.solve(None)
    assert str(solution.versions[QUACK]) == "0.6.4"
    assert "gave up" in solution.unread["restless"]


def test_backtracking_may_ask_about_a_package_that_nothing_needs(resolver, index):
    opened = resolver({}, "--index-url", index.url)
    provider, key = solver._Provider(Problem([]), opened.catalog), (QUACK, "")
    assert len(provider.find_matches(key, {key: iter(())}, {key: iter(())})) == 6
