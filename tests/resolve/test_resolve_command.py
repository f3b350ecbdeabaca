from functools import partial

import pytest

from pinsync.evidence.lookup import Evidence
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.model.pins import Pins
from tests.support.fake_stack import FakeStack
from tests.support.index import build_wheel

LOOSE = f"{DSL}[cu13]==4.6.0\n{QUACK}>=0.6.1\n"
# No shipped evidence has this tvm-ffi, so none of it applies.
UNRECORDED = f"{DSL}[cu13]==4.6.0\n{QUACK}>=0.6.3\n{TVM_FFI}==0.1.10\n"


def pair_of(packages):
    return packages and Pins.core_of(packages).argument


def by_pair(document):
    return {pair_of(each["packages"]): each for each in document["candidates"]}


def statuses(document):
    return {pair: each["status"] for pair, each in by_pair(document).items()}


def reasons(document, pair):
    return " | ".join(by_pair(document)[pair]["reasons"])


@pytest.fixture
def resolve(cli, tree, index, monkeypatch):
    index.add("torch", "2.13.0")
    # The fake releases bear the real ones' numbers, and must not inherit their evidence.
    monkeypatch.setattr("pinsync.repository.project.Evidence", partial(Evidence, shipped=None))

    def run(requirements, *words, name="requirements.txt", format="json"):
        root = tree({name: requirements})
        return cli("resolve", root, "--index-url", index.url, "--format", format, *words)

    return run


def test_every_admitted_pair_is_ranked_and_each_loser_has_a_reason(resolve):
    run = resolve(LOOSE)
    assert run.code == 0
    assert list(statuses(run.json).items()) == [
        ("4.6.2,0.6.4", "chosen"),
        ("4.6.3,0.6.3", "fits"),
        ("4.6.2,0.6.3", "fits"),
        ("4.6.1,0.6.3", "known-bad"),
        ("4.6.0,0.6.3", "known-bad"),
        ("4.6.1,0.6.2", "known-bad"),
        ("4.6.0,0.6.1", "fits"),
        ("4.6.0,0.6.0", "conflict"),
        ("4.7.0,0.6.5", "other-series"),
        ("4.8.0,0.6.5", "other-series"),
    ]
    assert all(each["reasons"] for each in run.json["candidates"])
    keys = ("chosen", "current", "forward", "back")
    assert [pair_of(run.json[key]) for key in keys] == [
        *("4.6.2,0.6.4", "4.6.0,0.6.3", "4.6.2,0.6.4", "4.6.0,0.6.1")
    ]
    chain = f"{QUACK} 0.6.2 needs {DSL} ==4.6.1; requirements.txt:1 pins {DSL} ==4.6.0"
    assert chain in reasons(run.json, "4.6.1,0.6.2")
    assert "TYPE_UNSTABLE_JOIN" in reasons(run.json, "4.6.0,0.6.3")
    assert f"requirements.txt:2 asks for {QUACK} >=0.6.1" in reasons(run.json, "4.6.0,0.6.0")


def test_the_report_for_people_ends_with_both_ways_and_the_next_command(resolve):
    *_, forward, back, chosen, step = resolve(LOOSE, format="full").out.splitlines()
    assert forward == "The way forward from 4.6.0 + 0.6.3: 4.6.2 + 0.6.4"
    assert back == "The way back from 4.6.0 + 0.6.3: 4.6.0 + 0.6.1"
    assert chosen == f"Chosen: 4.6.2 + 0.6.4, with {TVM_FFI} 0.1.12"
    assert step.endswith("--verify --write")


@pytest.mark.parametrize(
    ("requirements", "words", "chosen"),
    [
        (f"{DSL}==4.6.0\n{QUACK}==0.6.1\n", [], "4.6.0,0.6.1"),
        (f"{DSL}==4.6.0\n{QUACK}==0.6.1\n", ["--latest"], "4.8.0,0.6.5"),
        (f"{DSL}==4.6.0\n{QUACK}==0.6.4\n", [], "4.6.2,0.6.4"),
        (f"{DSL}==4.6.0\n{QUACK}>=0.6.1,<0.6.4\n", [], "4.6.3,0.6.3"),
        (f"{DSL}>=4.6\n{QUACK}\n", [], "4.8.0,0.6.5"),
        (f"{DSL}==4.6.3\n", [], "4.6.3,none"),
        # Every QuACK that goes with it is known bad beside it, and none is installed.
        (f"{DSL}==4.6.1\n", [], "4.6.1,none"),
        (f"{DSL}==4.6.1\n", ["--latest"], "4.8.0,none"),
        (f"{QUACK}==0.6.2\n", [], "4.6.2,0.6.4"),
        (LOOSE, ["--with", f"{DSL}<4.6.2"], "4.6.0,0.6.1"),
        # Its only FA4 is known bad beside QuACK 0.6.5, so a pin moves and a range does not.
        (f"{LOOSE}{FA4}\n{TVM_FFI}==0.1.10\n", ["--latest"], "4.8.0,0.6.5"),
        (f"{LOOSE}{FA4}\n{TVM_FFI}<0.1.11\n", ["--latest"], "4.6.2,0.6.4"),
        # Nothing within the range is sound, so it gives way, as in `check --fix`.
        (f"{DSL}==4.6.1\n{QUACK}>=0.6.2,<0.6.3\n", [], "4.6.2,0.6.4"),
        (f"{DSL}==4.6.1\n{QUACK}>=0.6.2,<0.6.3\n", ["--latest"], "4.8.0,0.6.5"),
        ("triton\n", [], "triton==3.7.0"),
    ],
)
def test_what_is_chosen(resolve, requirements, words, chosen):
    assert pair_of(resolve(requirements, *words).json["chosen"]) == chosen


def test_a_dependency_that_pins_the_dsl_through_another_is_named(resolve, index):
    index.add("plugin", "1.0", ["middle>=2"])
    index.add("middle", "2.0", [f"{DSL}==4.6.0"])
    document = resolve(LOOSE + "triton\nplugin\n").json
    assert (pair_of(document["chosen"]), document["forward"]) == ("4.6.0,0.6.1", None)
    assert by_pair(document)["4.6.2,0.6.4"]["reasons"][0] == (
        f"middle 2.0 needs {DSL} ==4.6.0; the pair has {DSL} ==4.6.2;"
        " plugin 1.0 needs middle >=2; requirements.txt:4 asks for plugin"
    )


def test_a_dependency_may_move_to_let_a_pair_in(resolve, index):
    for version, dsl in (("1", "4.6.0"), ("2", "4.6.2")):
        index.add("plugin", version, [f"middle=={version}"])
        index.add("middle", version, [f"{DSL}=={dsl}"])
    found = statuses(resolve(LOOSE + "plugin\n").json)
    assert (found["4.6.2,0.6.4"], found["4.6.3,0.6.3"]) == ("chosen", "conflict")


def test_an_override_frees_the_pair_from_a_dependency(resolve, index):
    index.add("plugin", "1", [f"{DSL}==4.6.0"])
    manifest = f"""
        [project]
        dependencies = ["plugin", "{QUACK}>=0.6.1"]
        [tool.uv]
        override-dependencies = ["{DSL}==4.6.0"]
    """
    assert pair_of(resolve(manifest, name="pyproject.toml").json["chosen"]) == "4.6.2,0.6.4"


def test_the_target_python_counts(resolve, index):
    index.add("plugin", "1", [f"{DSL}==4.6.0; python_version >= '3.99'"])
    assert pair_of(resolve(LOOSE + "plugin").json["chosen"]) == "4.6.2,0.6.4"
    run = resolve(LOOSE + "plugin", "--python-version", "3.99")
    assert pair_of(run.json["chosen"]) == "4.6.0,0.6.1"


def test_where_nothing_fits_the_pins_are_named_and_nothing_is_written(resolve, index, tmp_path):
    index.add("old", "1", [f"{DSL}==4.6.1"])
    run = resolve(LOOSE + "old==1\n", "--write")
    assert (run.code, run.json["chosen"], run.json["changed"]) == (1, None, [])
    assert "requirements.txt:3 pins old ==1" in reasons(run.json, "4.6.2,0.6.4")
    assert (tmp_path / "repo/requirements.txt").read_text() == LOOSE + "old==1\n"


def test_a_clash_that_no_pair_can_mend_is_the_reason_for_all(resolve, index):
    index.add("a", "1", ["triton<1"])
    index.add("triton", "0.9")
    run = resolve(LOOSE + "a\ntriton==3.7.0\n")
    assert (run.code, run.json["chosen"]) == (1, None)
    assert "a 1 needs triton <1; requirements.txt:4 pins" in reasons(run.json, "4.6.2,0.6.4")


def test_another_series_is_offered_but_needs_latest(resolve, index):
    index.add("new", "1", [f"{DSL}>=4.7"])
    run = resolve(LOOSE + "new\n", format="full")
    assert run.code == 1
    assert "The way forward from 4.6.0 + 0.6.5: 4.7.0 + 0.6.5" in run.out
    assert run.out.endswith("--latest\n")


def test_dependencies_that_cannot_be_read_are_named_and_passed_over(resolve, index):
    index.add_file("source-only", "source_only-1.tar.gz", b"")
    index.add("too-old", "1")
    index.add("needs-them", "1", ["too-old>=1", "source-only"])
    index.add_file("damaged", "damaged-1-py3-none-any.whl", b"no zip")
    index.fail("/simple/failing/", *[500] * 10)
    others = (
        "too-old==2\nneeds-them\nabsent\ndamaged\nfailing\nfrom-git @ git+https://git.example/a"
    )
    run = resolve(LOOSE + others)
    assert (run.code, pair_of(run.json["chosen"])) == (0, "4.6.2,0.6.4")
    unread = [each["name"] for each in run.json["unread"]]
    assert unread == ["absent", "damaged", "failing", "from-git", "source-only", "too-old"]


def test_write_pins_the_winner_and_a_second_run_changes_nothing(resolve, tmp_path):
    assert resolve(LOOSE, "--write").json["changed"] == ["requirements.txt"]
    written = (tmp_path / "repo/requirements.txt").read_text()
    assert written == f"{DSL}[cu13]==4.6.2\n{QUACK}==0.6.4\n"
    assert resolve(written, "--write").json["changed"] == []


@pytest.mark.parametrize(
    ("requirements", "words", "message"),
    [
        (f"{DSL}==4.6.9\n", [], f"requirements.txt:1: found no wheel of {DSL} ==4.6.9"),
        (f"{TVM_FFI}\n", [], "installs none of"),
        (f"{QUACK} @ git+https://git.example/q\n", [], "requirements.txt:1: quack-kernels comes"),
        (LOOSE, ["--all"], "--all needs --verify"),
        (LOOSE, ["--verify", "--python-version", "3.12"], "--verify runs here"),
    ],
)
def test_bad_input_is_one_message(resolve, requirements, words, message):
    run = resolve(requirements, *words)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


@pytest.fixture
def stack(tmp_path):
    """Runs `resolve --verify` with real workers, on cases that fail to order."""
    made = FakeStack(tmp_path)
    (made.repository / "requirements.txt").write_text(UNRECORDED)

    def run(cases, *words):
        options = ["--target", "sm_100", "--jobs", "1", "--format", "json", *made.sources]
        return made.script(cases).run("resolve", "--verify", *options, *words)

    made.resolve = run
    return made


def tried(document):
    return list(dict.fromkeys(pair_of(result["packages"]) for result in document["results"]))


def test_verify_starts_with_the_control_and_stops_at_the_first_that_passes(stack):
    dear = {f"quack/{family}": f"succeed@{family}" for family in ("attention", "fp8-gemm", "w4a16")}
    run = stack.resolve({"canary/a": "fail_with_quack 0.6.4", **dear}, "--write")
    assert run.code == 0
    assert tried(run.json) == ["4.6.0,0.6.3", "4.6.2,0.6.4", "4.6.3,0.6.3"]
    assert pair_of(run.json["chosen"]) == "4.6.3,0.6.3"
    assert statuses(run.json)["4.6.2,0.6.4"] == "failed"
    assert "canary/a failed for sm_100: REJECTED" in reasons(run.json, "4.6.2,0.6.4")
    calls = stack.take_calls()
    assert (calls.count("sm_100 a"), calls.count("sm_100 w4a16")) == (3, 2)
    assert Pins.parse("4.6.3,0.6.3") in {record.conditions.core for record in stack.records()}
    assert stack.run("check", "--require", "compiled", "--target", "sm_100").code == 0

    (stack.repository / "requirements.txt").write_text(UNRECORDED)
    later = stack.run("resolve", "--format", "json", "--target", "sm_100", *stack.sources)
    assert "on record, canary/a failed" in reasons(later.json, "4.6.2,0.6.4")


def test_all_goes_on_and_a_failing_control_is_named(stack):
    run = stack.resolve({"canary/a": "fail_with_quack 0.6.3"}, "--all")
    assert pair_of(run.json["chosen"]) == "4.6.2,0.6.4"
    assert len(tried(run.json)) == 4
    (note,) = run.json["notes"]
    assert note.startswith("the control, 4.6.0 + 0.6.3, fails too: canary/a failed")


def test_an_inconclusive_run_chooses_nothing(stack):
    run = stack.resolve({"canary/a": "fill_disk"}, "--write")
    assert (run.code, run.json["chosen"], run.json["changed"]) == (2, None, [])
    assert statuses(run.json)["4.6.2,0.6.4"] == "inconclusive"
    assert tried(run.json) == ["4.6.0,0.6.3", "4.6.2,0.6.4"]


@pytest.mark.parametrize(("more", "code"), [("", 0), (FA4, 1), ("needs-fa4", 1)])
def test_a_failure_of_fa4_counts_where_the_repository_installs_it(stack, more, code):
    build_wheel(stack.wheels, "needs-fa4", "1", [FA4])
    pins = f"{DSL}[cu13]==4.6.3\n{QUACK}>=0.6.3,<0.6.4\n{TVM_FFI}==0.1.10\n{more}"
    (stack.repository / "requirements.txt").write_text(pins)
    run = stack.resolve({"fa4/a": "fail", "quack/b": "succeed"}, "--with", f"{DSL}>4.6.2")
    assert run.code == code
    assert stack.take_calls() == ["sm_100 a", "sm_100 b"][: 2 - code]


@pytest.mark.parametrize(("words", "status"), [([], "chosen"), (["--target", "120"], "known-bad")])
def test_a_fault_of_fa4_on_one_target_counts_where_that_target_is_named(resolve, words, status):
    document = resolve(LOOSE + FA4, *words).json
    assert statuses(document)["4.6.2,0.6.4"] == status
    assert "paged" in reasons(document, "4.6.2,0.6.4")


def test_a_member_that_the_old_pair_held_back_rises_with_the_new_one(resolve, index):
    index.add("nvidia-cudnn-frontend", "1.28.0")
    index.add("nvidia-cudnn-frontend", "1.31.0", [f"{DSL}>=4.6.2"])
    found = by_pair(resolve(f"{LOOSE}nvidia-cudnn-frontend\n").json)
    assert found["4.6.2,0.6.4"]["beside"]["nvidia-cudnn-frontend"] == "1.31.0"
    assert found["4.6.0,0.6.1"]["beside"]["nvidia-cudnn-frontend"] == "1.28.0"


def test_a_series_that_no_line_asks_for_is_left_without_latest(resolve, index):
    index.add("plugin", "1", [QUACK, f"{DSL}[cu13]", f"{FA4}==4.0.0b19"])
    document = resolve("plugin\n").json
    assert pair_of(document["current"]) == "4.8.0,0.6.5"
    assert pair_of(document["chosen"]) == "4.6.2,0.6.4"
    assert "--latest" not in reasons(document, "4.6.2,0.6.4")


def test_a_build_of_a_member_is_judged_as_its_release(cli, tree, index):
    """Here the fake releases keep the shipped evidence of the real ones with their numbers."""
    index.add("torch", "2.13.0")
    root = tree({"requirements.txt": f"{LOOSE}torch\n{TVM_FFI}==0.1.11\n"})

    def candidates(*words):
        run = cli("resolve", root, "--index-url", index.url, "--format", "json", *words)
        return by_pair(run.json)

    plain = candidates()
    assert plain["4.6.2,0.6.4"]["proven"]
    links = root.parent / "links"
    build_wheel(links, "torch", "2.13.0+cpu")
    build_wheel(links, TVM_FFI, "0.1.11+cu130")
    assert candidates("--find-links", links) == plain
