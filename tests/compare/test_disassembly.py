import pytest

from tests.support.comparing import NEW, OLD, built

LISTINGS = {
    "aa": "/*0000*/ S2R R9, SR_TID.X ;\n.L_x_1:\n/*0010*/ @P0 BRA `(.L_x_1);\n/*0020*/ NOP;\n",
    "bb": "/*0000*/ S2R R7, SR_TID.X ;\n/*0010*/ ELECT P0 ;\n/*0020*/ @P0 BRA `(.L_x_7);\n",
}
PRINTS = 'while read -r line; do echo "$line"; done < "$2"'


@pytest.fixture
def disassemble(cli, records, tmp_path, monkeypatch):
    """Here a cubin is its own listing, and a disassembler is a line of shell."""
    cache = tmp_path / "cache"
    (cache / "cubins").mkdir(parents=True)
    for digest, listing in LISTINGS.items():
        (cache / "cubins" / f"{digest}.cubin").write_text(listing)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CUDA_HOME", raising=False)

    def run(programs, digest="bb"):
        for name, line in programs.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
            (tmp_path / name).chmod(0o755)
        records.add(OLD, {"canary/a": built(K="aa"), "canary/b": built(K="aa")})
        records.add(NEW, {"canary/a": built(K=digest), "canary/b": built(K=digest)})
        done = cli(*records.words("--disassembly", "--cache-dir", cache, "--format", "json"))
        (listing,) = done.json["disassembly"]
        assert done.code == (2 if listing["problem"] else 0)
        return listing

    return run


@pytest.mark.parametrize(
    "programs",
    [
        {"bin/nvdisasm": PRINTS},
        {"bin/cuobjdump": PRINTS},
        {
            "bin/nvdisasm": "exit 1",
            "cache/environments/a/site-packages/nvidia/cu13/bin/nvdisasm": PRINTS,
        },
    ],
    ids=["nvdisasm", "cuobjdump", "a wheel's, after one that is too old"],
)
def test_addresses_labels_and_register_numbers_are_no_difference(disassemble, programs):
    listing = disassemble(programs)
    assert [line for line in listing["diff"].split("\n") if line[0] in "+-"] == ["+ELECT P0"]
    assert (listing["instructions"], listing["opcodes"]) == ([2, 3], {"ELECT": 1})


@pytest.mark.parametrize(
    ("programs", "digest", "problem"),
    [
        ({}, "bb", "neither nvdisasm nor cuobjdump"),
        ({"bin/nvdisasm": "echo unknown SM >&2; exit 1"}, "bb", "cannot read it: unknown SM"),
        ({"bin/nvdisasm": PRINTS}, "cc", "not in the cache"),
        ({"bin/nvdisasm": PRINTS}, "../cubins/bb", "not in the cache"),
    ],
)
def test_it_says_why_there_is_no_diff(disassemble, programs, digest, problem):
    assert problem in disassemble(programs, digest)["problem"]
