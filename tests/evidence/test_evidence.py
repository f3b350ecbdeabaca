import itertools
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinsync.evidence.case_json import case_fields
from pinsync.evidence.format import FORMAT, dump, load
from pinsync.evidence.inputs import UNKNOWN
from pinsync.evidence.lookup import SHIPPED_EVIDENCE, read_records, shipped_file
from pinsync.evidence.merge import disagreements, merge
from pinsync.evidence.model import Build, CaseResult, Conditions, Record
from pinsync.evidence.store import rewrite
from pinsync.model.errors import InputError
from pinsync.model.pair import ABSENT
from tests.support.checkout import git
from tests.support.standing import standing

FORMAT_1 = Path(__file__).with_name("format-1.json")
FORMAT_2 = Path(__file__).with_name("format-2.json")
FORMAT_3 = Path(__file__).with_name("format-3.json")
PACKAGES = (("nvidia-cutlass-dsl", "4.6.2"), ("quack-kernels", "0.6.4"))
CONDITIONS = Conditions(PACKAGES, "cu13", "built-in", "sm_90", "3.12", "2.11.0", "0123")

results = st.builds(
    CaseResult,
    verdict=st.sampled_from(["ran", "compiled", "failed", "unsupported"]),
    stage=st.sampled_from([None, "compile"]),
    error=st.none() | st.text(min_size=1, max_size=5),
    kernels=st.just(()) | st.just(("Gemm",)),
    figures=st.dictionaries(st.sampled_from(["registers", "cosine"]), st.integers(0, 3)),
    definitions=st.just(()) | st.just(("gemm.py:Gemm.kernel",)),
    code=st.just({}) | st.just({"Gemm": "0a"}),
    reference=st.sampled_from([None, "4.6.0 + 0.6.1"]),
    dependencies=st.just({}) | st.just({"einops": "0.8"}),
    gap=st.sampled_from([None, "cut short"]),
    builds=st.sampled_from(
        [(), (Build("gemm.py:Gemm.kernel", "triton", "0a", 32, 0, 8, 64, 128),)]
    ),
    launches=st.just(()),
    caught=st.sampled_from([(), ("a build failed",)]),
    left_out=st.sampled_from([(), ("torch.compile",)]),
    guessed=st.sampled_from([(), ("gemm.py:3",)]),
    inputs=st.dictionaries(st.sampled_from(["a.py", "b.py", "c.json"]), st.sampled_from("01")),
)
records = st.builds(
    Record,
    st.sampled_from(
        [CONDITIONS, CONDITIONS._replace(gpu="H100"), CONDITIONS._replace(cuda="cu12")]
    ),
    st.dictionaries(st.sampled_from(["fa4/a", "fa4/b"]), results),
    st.frozensets(st.sampled_from(["fa4/c", "w4a16"])),
    st.dictionaries(st.just("module:a.py"), st.sampled_from(["0@a", "0@b", "1@c"])),
)
seeded = settings(derandomize=True, max_examples=60, deadline=None)


def record(gaps=(), conditions=CONDITIONS, **verdicts):
    cases = {f"{probe}/case": CaseResult(verdict) for probe, verdict in verdicts.items()}
    return Record(conditions, cases, frozenset(gaps))


@seeded
@given(records)
def test_a_record_survives_being_stored(stored):
    assert load(dump([stored]), "file") == [stored]


@seeded
@given(st.lists(records, min_size=3, max_size=3))
def test_any_order_and_grouping_merges_to_the_same_bytes(three):
    orders = list(itertools.permutations(three))
    stepwise = {dump(merge([*merge([a, b]), c])) for a, b, c in orders}
    assert stepwise == {dump(merge(order)) for order in orders} == {dump(merge(three))}
    assert all(disagreements(order) == disagreements(three) for order in orders)


@seeded
@given(st.lists(records, max_size=4))
def test_a_merge_hides_no_failure(some):
    assert (standing(merge(some)) == "failed") == any(each.failures for each in some)


def test_format_1_opens_whole():
    stored = read_records(FORMAT_1)
    assert [standing([each]) for each in stored] == ["failed", "ran", "unknown"]
    assert stored[1].cases["fa4/plain"].figures["cosine"] == 0.999997
    assert_nothing_is_lost(FORMAT_1)


def assert_nothing_is_lost(file):
    """Each value of a case that an earlier format held is there after migrating."""
    document, migrated = json.loads(file.read_bytes()), load(dump(read_records(file)), "file")
    assert migrated == read_records(file)
    for entry, record in zip(document["records"], migrated, strict=True):
        assert entry.pop("packages") == record.conditions.versions
        assert set(entry.pop("gaps")) == record.gaps
        for name, fields in entry.pop("cases").items():
            for table in fields.keys() & {"inputs", "dependencies"}:
                groups = (document[table][number] for number in fields[table])
                fields[table] = {key: value for group in groups for key, value in group.items()}
            assert json.loads(json.dumps(case_fields(record.cases[name]))) == fields
        assert entry.items() <= record.conditions._asdict().items()


def test_format_2_opens_whole():
    [stored] = read_records(FORMAT_2)
    assert (stored.conditions.machine, stored.conditions.core.quack) == ("aarch64", ABSENT)
    assert stored.cases["own/a"].inputs == {"a.py": "aa", "block.json": "cc", "shared.py": "dd"}
    assert_nothing_is_lost(FORMAT_2)


def test_format_3_opens_whole():
    triton, own = sorted(read_records(FORMAT_3), key=lambda each: each.conditions.suite)
    assert triton.conditions.versions == {"triton": "3.6.0"}
    assert own.inputs["selection:"] == "0a"
    case = own.cases["own/tests/test_a.py::test_a"]
    assert (case.builds[0].shared_limit, case.dependencies) == (232448, {"einops": "0.8.2"})
    assert case.is_own("a.py:Shift.kernel")
    assert dump([own, triton]) == FORMAT_3.read_bytes()


@pytest.mark.parametrize(
    ("old", "new"),
    [('"module:a.py": "1a@', '"module:a.py": "1b@'), ('"inputs": ["', '"inputs": ["0')],
)
def test_inputs_that_a_merge_of_the_text_has_mixed_or_dropped_never_hold(old, new):
    [own] = [r for r in load(FORMAT_3.read_text().replace(old, new).encode(), "file") if r.inputs]
    assert UNKNOWN in own.cases["own/tests/test_a.py::test_a"].inputs.values()


def of_probe(suite, target="sm_90", state="0"):
    case = CaseResult("compiled", inputs={"module:k.py": "1", f"module:{suite}.py": state})
    return Record(CONDITIONS._replace(suite=suite, target=target), {f"{suite}/test": case})


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ([record(fa4="compiled")], [of_probe("gemm")], [of_probe("norm")]),
        ([of_probe("a")], [of_probe("b")], [of_probe("c")]),
        ([of_probe("a"), of_probe("b")], [of_probe("a", state="1")], [of_probe("b", state="1")]),
        ([of_probe("a"), of_probe("b")], [of_probe("a", "sm_120")], [of_probe("b", "sm_100")]),
    ],
)
def test_branches_that_verify_different_probes_merge_in_git(tmp_path, base, ours, theirs):
    def dump_with(changes):
        return dump({each.conditions: each for each in (*base, *changes)}.values())

    for name, changes in (("ours", ours), ("base", []), ("theirs", theirs)):
        (tmp_path / name).write_bytes(dump_with(changes))
    git(tmp_path, "merge-file", "ours", "base", "theirs")
    assert (tmp_path / "ours").read_bytes() == dump_with([*ours, *theirs])


@pytest.mark.parametrize("numbers", ["[0, 3]", "[-1]", '["a.py"]', "0"])
def test_inputs_that_are_not_in_the_table_are_damage(numbers):
    with pytest.raises(InputError, match="damaged"):
        load(FORMAT_2.read_text().replace("[0, 2]", numbers).encode(), "file")


def test_format_1_is_rewritten_only_for_something_new(tmp_path):
    file = Path(shutil.copy(FORMAT_1, tmp_path))
    rewrite(file, merge)
    assert file.read_bytes() == FORMAT_1.read_bytes()
    rewrite(file, lambda known: [*known, record(fa4="compiled")])
    assert merge(read_records(file)) == merge([*read_records(FORMAT_1), record(fa4="compiled")])


def test_a_bom_and_crlf_change_nothing():
    saved = b"\xef\xbb\xbf" + FORMAT_1.read_bytes().replace(b"\n", b"\r\n")
    assert load(saved, "file") == read_records(FORMAT_1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"ran"', '"inconclusive"'),
        ('"compile"', '"parse"'),
        ('"4.6.2"', '"latest"'),
        ('"4.6.2"', "4"),
        ("0.999997", '"high"'),
        ('"gaps": []', '"gaps": null'),
        ('"target"', '"goal"'),
        ('"format": 1', '"format": "1"'),
        ("]}", ""),
    ],
)
def test_damage_is_named(old, new):
    with pytest.raises(InputError, match=r"^file(:\d+)?: (damaged|this is not)"):
        load(FORMAT_1.read_text().replace(old, new).encode(), "file")


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([], "unknown"),
        ([record(fa4="unsupported")], "unknown"),
        ([record(**{"import": "compiled"})], "unknown"),
        ([record(["fa4/b"], fa4="ran")], "unknown"),
        ([record(fa4="ran", quack="compiled")], "compiled"),
        ([record(fa4="ran", quack="unsupported", **{"import": "compiled"})], "ran"),
        ([record(fa4="ran"), record(["fa4/b"], fa4="failed")], "failed"),
    ],
)
def test_standing(found, expected):
    assert standing(found) == expected


def test_shipped_evidence_is_canonical_and_holds_nothing_local():
    files = list(SHIPPED_EVIDENCE.glob("*.json"))
    assert files
    for file in files:
        stored = read_records(file)
        assert {shipped_file(each.conditions.core) for each in stored} == {file}
        is_current = json.loads(file.read_bytes())["format"] == FORMAT
        assert dump(stored) == file.read_bytes() or not is_current
        assert load(file.read_bytes(), "", is_shipped=True) == stored
        assert not [mark for mark in ("://", " /", '"/', "(/") if mark in file.read_text()]
        for each in stored:
            assert each.conditions.gpu or "ran" not in {c.verdict for c in each.cases.values()}


def write_shards(folder, *shards):
    files = [folder / f"{number}.json" for number in range(len(shards))]
    for file, shard in zip(files, shards, strict=True):
        file.write_bytes(dump([shard]))
    return files


def test_partial_shards_merge_into_a_proof(cli, tmp_path):
    halves = record(["quack/case"], fa4="compiled"), record(["fa4/case"], quack="compiled")
    output = tmp_path / "out.json"
    for file in write_shards(tmp_path, *halves):
        assert cli("merge", file, "--output", output).code == 0
    assert read_records(output) == [record(fa4="compiled", quack="compiled")]


@pytest.mark.parametrize("torch", ["2.11.0", "2.13.0"])
def test_a_disagreement_is_reported_and_the_failure_kept(cli, tmp_path, torch):
    failed = record(conditions=CONDITIONS._replace(torch=torch), fa4="failed")
    files, output = write_shards(tmp_path, record(fa4="compiled"), failed), tmp_path / "out.json"
    run = cli("merge", *files, "--output", output, "--format", "json")
    (dispute,) = run.json["disagreements"]
    assert run.code == 1
    assert [side["verdict"] for side in dispute["sides"]] == ["compiled", "failed"]
    assert standing(read_records(output)) == "failed"
    assert "disagreement: fa4/case on sm_90" in cli("merge", *files, "--output", output).out


def test_a_run_beside_a_compile_is_no_disagreement():
    ran = record(conditions=CONDITIONS._replace(gpu="H100"), fa4="ran")
    assert disagreements([ran, record(fa4="compiled")]) == []


def test_a_missing_shard_is_an_error(cli, tmp_path):
    assert cli("merge", tmp_path / "absent.json", "--output", tmp_path / "out.json").code == 2
    assert not (tmp_path / "out.json").exists()


def test_shards_are_a_job_matrix_on_one_line(cli, tree):
    root = tree({"requirements.txt": "nvidia-cutlass-dsl==4.6.2\nquack-kernels==0.6.4\n"})
    run = cli(
        "shards", root, "--offline", "--runner", "H100=gpu", "--target", "90", "--target", "100"
    )
    pair = {"pair": "4.6.2,0.6.4"}
    assert json.loads(run.out.splitlines()[0])["include"] == [
        {"name": "4.6.2-0.6.4-sm_90", **pair, "target": "sm_90", "runner": "gpu"},
        {"name": "4.6.2-0.6.4-sm_100", **pair, "target": "sm_100", "runner": "ubuntu-latest"},
    ]
