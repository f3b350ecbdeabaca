"""What check, pin, --fix and the gate make of missing names."""

import pytest

from tests.support.checkout import commit, contents, pins, places

OLD, NEW = pins("4.6.2", "0.6.4"), pins("4.8.0", "0.6.5")
SUBTRACTS = (
    "import quack.activation\n\ndef f(a):\n    return quack.activation.sub_packed_f32x2(a, a)\n"
)
AT_IMPORT = "import cutlass.cute as cute\nMma = cute.core.ThrMma\n"
IN_FUNCTION = "import cutlass.cute as cute\n\ndef f():\n    return cute.make_fragment\n"


def names(run):
    return [place for place in places(run) if place.startswith("missing-name")]


def test_a_finding_says_what_to_do(cli, tree):
    run = cli("check", tree({"requirements.txt": NEW, "a.py": SUBTRACTS}))
    assert run.code == 0
    assert "quack-kernels 0.6.5 has no `quack.activation.sub_packed_f32x2`" in run.out
    assert " to 0.6.4" in run.out
    assert "use `cutlass.cute.arch.sub_packed_f32x2`" in run.out


def test_the_gate_blames_a_bump_only_for_what_it_loses(cli, tree):
    root = tree({"requirements.txt": OLD, "a.py": SUBTRACTS, "b.py": IN_FUNCTION})
    commit(root)
    tree({"requirements.txt": NEW})
    run = cli("check", root, "--base", "HEAD", "--format", "json")
    assert names(run) == ["missing-name error a.py:4", "missing-name warning b.py:4"]


def test_the_gate_blames_a_change_for_a_use_that_it_adds(cli, tree):
    root = tree({"requirements.txt": NEW, "a.py": IN_FUNCTION, "old/b.py": IN_FUNCTION})
    commit(root)
    (root / "old").rename(root / "moved")
    tree({"a.py": f"\n{IN_FUNCTION}", "c.py": IN_FUNCTION})
    assert names(cli("check", root, "--base", "HEAD", "--format", "json")) == [
        "missing-name warning a.py:5",
        "missing-name warning moved/b.py:4",
        "missing-name error c.py:4",
    ]


def test_pin_refuses_only_a_name_that_it_would_lose(cli, tree):
    root = tree({"requirements.txt": OLD, "a.py": SUBTRACTS, "b.py": AT_IMPORT})
    refused = cli("pin", "4.8.0,0.6.5", root)
    assert (refused.code, "a.py:4" in refused.out, "ThrMma" in refused.out) == (1, True, False)
    assert cli("pin", "4.6.0,0.6.1", root).code == 0


def test_fix_does_not_move_for_a_name_that_is_missing_today(cli, tree):
    root = tree({"requirements.txt": OLD, "a.py": AT_IMPORT})
    before = contents(root)
    assert cli("check", root, "--fix").code == 1
    assert contents(root) == before


def test_fix_does_not_lead_to_a_pair_that_loses_a_name(cli, tree):
    root = tree({"requirements.txt": pins("4.7.0", "0.6.4"), "a.py": SUBTRACTS})
    assert cli("check", root, "--fix").code == 0
    assert "0.6.5" not in (root / "requirements.txt").read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": SUBTRACTS.replace("(a, a)", "(a, a)  # pinsync: ignore[missing-name] unused")},
        {"pinsync.toml": 'ignores = [{rule = "missing-name", path = "a.py", reason = "unused"}]'},
        {"pinsync.toml": 'exclude = ["a.py"]'},
    ],
)
def test_what_is_ignored_blocks_nothing(cli, tree, files):
    root = tree({"requirements.txt": OLD, "a.py": SUBTRACTS} | files)
    assert cli("pin", "4.8.0,0.6.5", root).code == 0
    assert places(cli("check", root, "--format", "json")) == []


def test_a_release_with_no_table_is_said(cli, tree):
    run = cli("check", tree({"requirements.txt": pins("9.0", "0.6.5"), "a.py": AT_IMPORT}))
    assert "there is no table of nvidia-cutlass-dsl 9.0" in run.out


@pytest.mark.parametrize("flaw", ["def f(:\n", "x = 1 1\n", "\0\n", "x = " + "-" * 9000 + "1\n"])
def test_a_file_that_does_not_parse_is_reported_once_and_stops_nothing(cli, tree, flaw):
    root = tree(
        {"requirements.txt": NEW, "a.py": AT_IMPORT + flaw, "b.py": AT_IMPORT, "c.py": flaw}
    )
    found = places(cli("check", root, "--format", "json"))
    assert [place.partition(":")[0] for place in found] == [
        "unreadable warning a.py",
        "missing-name error b.py",
    ]


def test_a_large_tree_is_judged_the_same_from_the_cache(cli, tree, cache):
    large = "import cutlass\n" + "# filler\n" * 40_000
    root = tree({"requirements.txt": NEW, "a.py": AT_IMPORT, "b.py": large, "c.py": large + "(\n"})
    first = cli("check", root, "--format", "json")
    assert places(first) == ["missing-name error a.py:2", "unreadable warning c.py:40002"]
    assert cli("check", root, "--format", "json") == first
    (stored,) = (cache / "scans").iterdir()
    stored.write_text("[1")
    assert cli("check", root, "--format", "json") == first
    tree({"a.py": AT_IMPORT.replace("core.ThrMma", "atom.ThrMma")})
    assert names(cli("check", root, "--format", "json")) == []


def test_a_part_of_a_member_is_said_always_and_warned_of_when_it_is_new(cli, tree):
    root = tree({"requirements.txt": OLD + "flash-attn-4==4.0.0b27\n"})
    commit(root)
    tree({"requirements.txt": OLD + "flash-attn-4==4.0.0b43\n"})
    run = cli("check", root)
    assert "missing-name" not in run.out
    assert "--verbose shows broken parts of FA4" in run.out
    assert "a part of flash-attn-4 4.0.0b43 cannot run" in cli("check", root, "--verbose").out
    gate = cli("check", root, "--base", "HEAD", "--format", "json")
    assert names(gate) == ["missing-name warning requirements.txt:3"]


def test_a_library_may_keep_a_module_for_releases_above_its_floor(cli, tree):
    source = "import cutlass.utils.rubin_helpers\nfrom cutlass.cute import make_fragment\n"
    files = {"requirements.txt": "nvidia-cutlass-dsl[cu13]>=4.6.2", "a.py": source}
    root = tree(files | {"pinsync.toml": 'policy = "range"'})
    found = names(cli("check", root, "--format", "json"))
    assert found == ["missing-name warning a.py:1", "missing-name error a.py:2"]


def test_many_uses_of_a_name_are_one_finding(cli, tree):
    files = {f"k{number}.py": AT_IMPORT for number in range(9)}
    files["k0.py"] = AT_IMPORT.replace("ThrMma", "ThrMma  # pinsync: ignore[missing-name] unused")
    run = cli("check", tree(files | {"requirements.txt": NEW}), "--format", "json")
    assert len(run.json["findings"]) == 1
    assert places(run) == [f"missing-name error k{number}.py:2" for number in range(1, 9)]
    assert "there are 7 more uses, in 7 files" in run.json["findings"][0]["notes"]
