import pytest

from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.model.pins import Pins
from tests.support.index import build_wheel

GOOD = Pins.parse("4.6.2,0.6.4")
OLD = Pins.parse("4.6.0,0.6.1")
LOOSE = f"{DSL}[cu13]==4.6.0\n{QUACK}>=0.6.1\n"


def versions(wheels):
    return {wheel.name: wheel.version for wheel in getattr(wheels, "wheels", wheels)}


@pytest.fixture
def on(resolver, index):
    def open_on(requirements, *words, **options):
        files = (
            requirements if isinstance(requirements, dict) else {"requirements.txt": requirements}
        )
        return resolver(files, "--index-url", index.url, *words, **options)

    return open_on


def test_candidate_is_the_pair_with_all_that_it_needs_but_what_is_provided(on):
    assert versions(on({}).candidate(GOOD)) == {
        DSL: "4.6.2",
        f"{DSL}-libs-base": "4.6.2",
        f"{DSL}-libs-cu13": "4.6.2",
        QUACK: "0.6.4",
        FA4: "4.0.0b43",
        TVM_FFI: "0.1.12",
    }


def test_triton_is_added_where_the_base_lacks_it(on):
    assert versions(on({}, provided=["torch"]).candidate(GOOD))["triton"] == "3.7.0"


def test_torch_is_never_a_reason_to_refuse(on, index):
    on(LOOSE + "torch==99\n", "--with", "torch<1").candidate(GOOD)
    assert index.paths("torch") == []


def test_cu12_gets_no_cu13_wheel_whoever_asks(on):
    candidate = on(LOOSE, "--cuda", "cu12", "--with", f"{DSL}[cu13]").candidate(GOOD)
    assert candidate.cuda == "cu12"
    assert f"{DSL}-libs-cu13" not in versions(candidate)


def test_the_pair_replaces_the_pins_on_it_and_on_its_libs(on):
    found = versions(on(LOOSE + f"{DSL}-libs-cu13==4.6.0\n").candidate(GOOD))
    assert (found[DSL], found[f"{DSL}-libs-cu13"], found[QUACK]) == ("4.6.2", "4.6.2", "0.6.4")


@pytest.mark.parametrize(
    ("pins", "pair", "fa4", "tvm_ffi"),
    [
        ("", OLD, "4.0.0b19", "0.1.12"),
        (f"{FA4}<=4.0.0b27", GOOD, "4.0.0b27", "0.1.12"),
        (f"{TVM_FFI}==0.1.11", GOOD, "4.0.0b43", "0.1.11"),
        (f"{TVM_FFI}==0.1.10", GOOD, "4.0.0b19", "0.1.10"),
        (f"{TVM_FFI}==0.1.10; sys_platform == 'win32'", GOOD, "4.0.0b43", "0.1.12"),
        ("pins-tvm-ffi", GOOD, "4.0.0b19", "0.1.10"),
    ],
)
def test_fa4_and_tvm_ffi_are_those_that_the_repository_would_get(
    on, index, pins, pair, fa4, tvm_ffi
):
    index.add("pins-tvm-ffi", "1", [f"{TVM_FFI}==0.1.10"])
    found = versions(on(LOOSE + pins).candidate(pair))
    assert (found[FA4], found[TVM_FFI]) == (fa4, tvm_ffi)
    assert "pins-tvm-ffi" not in found


@pytest.mark.parametrize(
    ("pins", "pair", "chain"),
    [
        (
            f"{FA4}>=4.0.0b27",
            OLD,
            f"{FA4} 4.0.0b27 to 4.0.0b43 need {DSL} >=4.6.2; the pair has {DSL} ==4.6.0;"
            f" requirements.txt:3 asks for {FA4} >=4.0.0b27",
        ),
        (
            f"{TVM_FFI}==0.1.5",
            GOOD,
            f"{QUACK} 0.6.4 needs {TVM_FFI} >=0.1.6; requirements.txt:3 pins {TVM_FFI} ==0.1.5",
        ),
        (
            "",
            Pins.parse("4.6.0,0.6.2"),
            f"{QUACK} 0.6.2 needs {DSL} ==4.6.1; the pair has {DSL} ==4.6.0",
        ),
    ],
)
def test_a_pin_that_cannot_go_with_the_pair_is_named_with_the_chain(on, pins, pair, chain):
    with pytest.raises(ResolutionError) as refusal:
        on(LOOSE + pins).candidate(pair)
    assert str(refusal.value) == f"{pair} cannot be installed: {chain}"


def test_an_unknown_version_is_one_error_that_lists_real_ones(on):
    with pytest.raises(ResolutionError, match=rf"no wheel of {DSL} ==4\.6\.9 .*newest are 4\.8\.0"):
        on({}).candidate(Pins.parse("4.6.9,0.6.3"))


def test_a_pair_that_no_fa4_admits_goes_without_it_and_says_so(on, index, capsys):
    index.add(DSL, "4.3.0")
    index.add(QUACK, "0.2.0", [f"{DSL}==4.3.0"])
    assert FA4 not in versions(on({}).candidate(Pins.parse("4.3.0,0.2.0")))
    assert f"no release of {FA4} goes with 4.3.0 + 0.2.0" in capsys.readouterr().err


def test_an_override_silences_metadata(on):
    manifest = f"""
        [project]
        name = "app"
        dependencies = ["{QUACK}==0.6.4"]
        [tool.uv]
        override-dependencies = ["{DSL}==4.6.3"]
    """
    opened = on({"pyproject.toml": manifest})
    assert opened.installed_core() == Pins.parse("4.6.3,0.6.4")
    assert versions(opened.candidate(Pins.parse("4.7.0,0.6.4")))[DSL] == "4.7.0"


def test_a_probe_adds_requirements_with_or_without_their_needs(on, index):
    index.add("small", "1", ["needed"])
    index.add("large", "1", ["absent"])
    index.add("needed", "1")
    found = versions(on({}).candidate(GOOD, requires=["small"], requires_no_deps=["large"]))
    assert {"small", "needed", "large"} <= set(found)


@pytest.mark.parametrize("line", ["two words", "name @ https://me:secret@files.example/a b"])
def test_a_bad_requirement_is_an_input_error(on, line):
    with pytest.raises(InputError, match=r"--with: .* is not a requirement") as refusal:
        on({}, "--with", line)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("requirements", "pair"),
    [
        (LOOSE, "4.6.0,0.6.3"),
        (f"{DSL}>=4.6\n{QUACK}>=0.6\n", "4.8.0,0.6.5"),
        (f"{DSL}>=4.6\n{QUACK}>=0.6\nplugin\n", "4.6.1,0.6.3"),
        (f"{DSL}==4.6.2\n", "4.6.2,none"),
        (f"{QUACK}==0.6.3\n", "4.6.3,0.6.3"),
        (f"{FA4}==4.0.0b19\nplugin\n", "4.6.1,0.6.3"),
        (LOOSE + "not-on-the-index==1\n", "4.6.0,0.6.3"),
        (LOOSE + "triton==3.7.0\nclash-a\nclash-b\n", "4.6.0,0.6.3"),
    ],
)
def test_installed_core(on, index, requirements, pair):
    index.add("plugin", "1", ["middle"])
    index.add("middle", "1", [f"{DSL}==4.6.1"])
    index.add("clash-a", "1", ["clash-b<1"])
    index.add("clash-b", "1")
    assert on(requirements).installed_core() == Pins.parse(pair)


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": f"RUN pip install {DSL}==4.6.2 {QUACK}==0.6.4 {TVM_FFI}==0.1.11\n"},
        {
            "requirements.txt": "# This file was autogenerated by uv via the following command:\n"
            "#    uv pip compile requirements.in\n"
            f"{DSL}==4.6.2\n{QUACK}==0.6.4\n{TVM_FFI}==0.1.11\n"
        },
    ],
)
def test_a_pair_that_only_a_script_or_a_lock_holds(on, files):
    opened = on(files)
    assert opened.installed_core() == GOOD
    assert versions(opened.candidate(GOOD))[TVM_FFI] == "0.1.11"


def test_a_dependency_that_cannot_be_read_is_named(on, capsys):
    on(LOOSE + "absent\n").candidate(GOOD)
    assert "for lack of metadata: absent\n" in capsys.readouterr().err


def test_an_exact_pair_needs_no_index(on, index):
    assert on(f"{DSL}==4.6.2\n{QUACK}==0.6.4\nother\n").installed_core() == GOOD
    assert index.requests == []


def test_a_repository_that_cannot_be_installed_has_no_pair(on, index):
    index.add("plugin", "1", [f"{DSL}>=4.7"])
    with pytest.raises(ResolutionError, match=f"plugin 1 needs {DSL} >=4.7; requirements.txt:1"):
        on(LOOSE + "plugin\n").installed_core()


@pytest.mark.parametrize(
    ("requirements", "message"),
    [(f"{TVM_FFI}\n", "none of"), (f"{DSL}==4.6.2\n{QUACK} @ git+https://git.example/q\n", "URL")],
)
def test_a_repository_with_no_readable_pair_asks_for_one(on, requirements, message):
    with pytest.raises(InputError, match=f"{message}.*--pair"):
        on(requirements).installed_core()


def test_range_candidates_are_both_ends_with_the_floor_of_tvm_ffi(on):
    opened = on(f"{DSL}>=4.6.2\n{QUACK}>=0.6.1\n{FA4}>=4.0.0b27\n{TVM_FFI}>=0.1.6\n")
    low, high = opened.range_candidates()
    assert (low.pins, versions(low)[TVM_FFI]) == (Pins.parse("4.6.2,0.6.3"), "0.1.11")
    assert (high.pins, versions(high)[TVM_FFI]) == (Pins.parse("4.8.0,0.6.5"), "0.1.12")
    assert versions(opened.extended(low, requires=["triton"]))[TVM_FFI] == "0.1.11"


@pytest.mark.parametrize(
    ("half", "ends"),
    [
        (f"{DSL}>=4.6.2", "4.6.2,none 4.8.0,none"),
        (f"{QUACK}>=0.6.3,<0.6.5", "4.6.3,0.6.3 4.6.2,0.6.4"),
    ],
)
def test_an_undeclared_member_is_absent_or_the_newest_at_both_ends(on, half, ends):
    assert [end.pins.argument for end in on(half).range_candidates()] == ends.split()


def test_an_end_of_a_range_is_one_that_can_be_installed(on):
    low, _ = on(f"{DSL}>=4.6.0\n{QUACK}>=0.6.0\n{FA4}>=4.0.0b27\n").range_candidates()
    assert low.pins == Pins.parse("4.6.2,0.6.3")


@pytest.mark.parametrize(("gpu", "torch"), [(False, "2.13.0+cpu"), (True, "2.14.0")])
def test_base_wheels_prefer_a_cpu_build_where_no_gpu_is_wanted(on, index, tmp_path, gpu, torch):
    index.add("torch", "2.14.0", ["cuda-libraries"])
    index.add("cuda-libraries", "1")
    build_wheel(tmp_path / "links", "torch", "2.13.0+cpu")
    found = versions(on({}, "--find-links", tmp_path / "links").base_wheels(gpu=gpu))
    assert (found["torch"], "triton" in found, "cuda-libraries" in found) == (torch, True, gpu)


def test_a_lock_decides_what_a_loose_project_installs(resolver, index):
    locked = {DSL: "4.6.0", QUACK: "0.6.1", TVM_FFI: "0.1.10"}
    files = {
        "pyproject.toml": f'[project]\nname = "app"\ndependencies = ["{QUACK}", "{DSL}>=4.6"]\n',
        "uv.lock": "".join(
            f'[[package]]\nname = "{n}"\nversion = "{v}"\n' for n, v in locked.items()
        ),
    }
    opened = resolver(files, "--index-url", index.url)
    assert opened.installed_core() == OLD
    assert versions(opened.candidate(OLD))[TVM_FFI] == "0.1.10"


@pytest.mark.parametrize(
    ("words", "base", "wheels"),
    [
        ([], "3.6.0", {"triton": "3.7.0"}),
        ([], "3.7.0", {}),
        (["--with", "triton==3.5.1"], "3.7.0", {"triton": "3.5.1"}),
    ],
)
def test_triton_alone_is_the_stacks_and_brings_no_dsl(on, index, words, base, wheels):
    index.add("triton", "3.5.1")
    provided = {"torch": "2.13.0", "triton": base}
    [candidate] = on("triton==3.7.0\n", *words, provided=provided).shipped_candidates()
    assert versions(candidate) == wheels
    assert candidate.pins.packages == (wheels or {"triton": base})


def test_one_member_can_be_asked_for_and_the_rest_stays(on):
    opened = on(f"{DSL}==4.6.2\n{QUACK}==0.6.4\n{TVM_FFI}==0.1.12\n")
    found = versions(opened.candidate(Pins.parse(f"{TVM_FFI}==0.1.11")))
    assert (found[DSL], found[QUACK], found[TVM_FFI]) == ("4.6.2", "0.6.4", "0.1.11")
