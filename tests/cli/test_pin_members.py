"""`pin` for members beyond the pair, and what it says when it refuses."""

import pytest

from pinsync.model.errors import InputError
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.model.pins import Pins
from tests.support.checkout import contents

PAIR = f"{DSL}[cu13]==4.6.2\n{QUACK}==0.6.4\n"


@pytest.mark.parametrize(
    ("typed", "argument", "shown"),
    [
        ("4.8.0, 0.6.5", "4.8.0,0.6.5", "4.8.0 + 0.6.5"),
        ("4.8.0,None", "4.8.0,none", "4.8.0 alone"),
        ("4.8.0", "4.8.0", "DSL 4.8.0"),
        ("Quack_Kernels == 0.6.5", f"{QUACK}==0.6.5", "QuACK 0.6.5"),
        (f"triton==3.6.0,{DSL}==4.8.0", "4.8.0,triton==3.6.0", "DSL 4.8.0 + Triton 3.6.0"),
        (f"{DSL}[cu13]==4.6.0", f"{DSL}[cu13]==4.6.0", "DSL 4.6.0 with cu13"),
    ],
)
def test_spellings(typed, argument, shown):
    pins = Pins.parse(typed)
    assert (pins.argument, str(pins), Pins.parse(argument)) == (argument, shown, pins)


@pytest.mark.parametrize(
    "typed", ["", "1,2,3", "triton>=3", "triton==3.*", f"4.8.0,{DSL}==4.9.0", "torch[cu13]==2"]
)
def test_what_is_no_list_of_pins(typed):
    with pytest.raises(InputError):
        Pins.parse(typed)


@pytest.mark.parametrize(
    ("before", "words", "after"),
    [
        (f"{PAIR}{TVM_FFI}>=0.1.10\n", [f"{TVM_FFI}==0.1.11"], f"{PAIR}{TVM_FFI}==0.1.11\n"),
        (PAIR, [f"{TVM_FFI}==0.1.11"], f"{PAIR}{TVM_FFI}==0.1.11\n"),
        (PAIR, ["4.8.0", "0.6.5"], f"{DSL}[cu13]==4.8.0\n{QUACK}==0.6.5\n"),
        ("triton==3.6.0\r\n", ["triton==3.7.1"], "triton==3.7.1\r\n"),
        (f"{PAIR}torch==2.11.0+cu130\n", ["torch==2.13.0"], f"{PAIR}torch==2.13.0+cu130\n"),
        (
            f"{PAIR}flashinfer-python==0.6.14\nflashinfer-cubin==0.6.14\n",
            ["flashinfer-python==0.6.18"],
            f"{PAIR}flashinfer-python==0.6.18\nflashinfer-cubin==0.6.18\n",
        ),
        (f"{DSL}\n", [f"{DSL}[cu13]==4.8.0"], f"{DSL}[cu13]==4.8.0\n"),
        (
            f"\ufeff{DSL} [x] == 4.8.0\n",
            [f"{DSL}[cu13]==4.8.0"],
            f"\ufeff{DSL} [cu13,x] == 4.8.0\n",
        ),
        (
            f"vllm==0.26.0\n{DSL}==4.6.0\n{QUACK}==0.6.1\n",
            ["4.6.2,0.6.4", "vllm==0.28.0"],
            f"vllm==0.28.0\n{DSL}==4.6.2\n{QUACK}==0.6.4\n",
        ),
    ],
)
def test_any_member_moves(cli, tree, before, words, after):
    root = tree({"requirements.txt": before})
    run = cli("pin", *words, root)
    assert (run.code, contents(root)["requirements.txt"].decode()) == (0, after), run


def test_of_torch_only_copies_of_the_roots_pin_follow(cli, tree):
    files = {"docs/requirements.txt": "torch==2.9.1\n", "ci/requirements.txt": "torch==2.11.0\n"}
    root = tree({"requirements.txt": f"{PAIR}torch==2.11.0\n", **files})
    run = cli("pin", "torch==2.13.0", root, "--format", "json")
    assert run.json["files"] == ["ci/requirements.txt", "requirements.txt"]


@pytest.mark.parametrize(
    ("words", "message"),
    [(["numpy==2"], "numpy is no member"), (["tilelang==0.1.9"], "nothing to pin")],
)
def test_a_package_that_cannot_be_pinned_is_named(cli, tree, words, message):
    run = cli("pin", *words, tree({"requirements.txt": PAIR}))
    assert (run.code, message in run.err) == (2, True)


def test_a_refusal_names_only_what_is_in_the_way_and_the_engine_that_allows_it(cli, tree):
    root = tree({"requirements.txt": f"vllm==0.27.1\n{DSL}==4.6.0\n{QUACK}==0.6.1\n"})
    [refusal] = cli("pin", "4.6.2,0.6.4", root, "--format", "json").json["findings"]
    assert refusal["message"].count(" needs ") == 1
    assert "vllm 0.27.1 needs" in refusal["message"]
    assert refusal["notes"] == ["vllm 0.28.0 would allow it"]
    assert refusal["remedy"] == "keep 4.6.0 + 0.6.1"


def test_a_requirement_that_agrees_is_left_out_of_a_refusal(cli, tree):
    root = tree({"requirements.txt": f"{PAIR}{FA4}==4.0.0b43\n"})
    [refusal] = cli("pin", "4.8.0", root, "--format", "json").json["findings"]
    assert refusal["message"].endswith(f"installed: {QUACK} 0.6.4 needs {DSL}==4.6.2")
    assert refusal["remedy"] == "run `pinsync pin 4.8.0,0.6.5`"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{PAIR}{TVM_FFI}==0.1.9\n", f"{PAIR}{TVM_FFI}==0.1.11\n"),
        (
            f"{DSL}==4.6.0\n{QUACK}==0.6.1\n{FA4}==4.0.0b19\n",
            f"{DSL}[cu13]==4.6.0\n{QUACK}==0.6.1\n{FA4}==4.0.0b19\n",
        ),
        (f"tilelang==0.1.8\n{TVM_FFI}==0.1.11\n", f"tilelang==0.1.9\n{TVM_FFI}==0.1.11\n"),
    ],
)
def test_fix_moves_what_is_in_the_way_and_keeps_the_pair(cli, tree, before, after):
    root = tree({"requirements.txt": before})
    assert cli("check", "--fix", root).code == 0
    assert (root / "requirements.txt").read_text() == after


@pytest.mark.parametrize(
    ("requirements", "asked", "advised"),
    [
        (f"{DSL}[cu13]==4.4.2\n{TVM_FFI}==0.1.9\n", "4.8.0", f"4.8.0,{TVM_FFI}==0.1.11"),
        ("torch==2.15.0\ntriton==3.9.0\n", "torch==2.11.0", "torch==2.11.0,triton==3.6.0"),
    ],
)
def test_a_refusal_keeps_what_was_asked_for_and_moves_the_rest(
    cli, tree, requirements, asked, advised
):
    root = tree({"requirements.txt": requirements})
    assert f"run `pinsync pin {advised}`" in cli("pin", asked, root).out
    assert cli("pin", advised, root).code == 0


def test_no_pin_is_added_for_the_triton_that_torch_brings(cli, tree):
    root = tree({"requirements.txt": "torch==2.13.0\n", "k.py": "import triton\n"})
    assert cli("pin", "torch==2.15.0", "triton==3.9.0", root).code == 0
    assert (root / "requirements.txt").read_text() == "torch==2.15.0\n"


def test_compare_takes_any_member(cli, tree):
    root = tree({"requirements.txt": f"{DSL}[cu13]==4.8.0\n{QUACK}==0.6.5\n"})
    pairs = [f"--pair=4.8.0,0.6.5,{TVM_FFI}=={version}" for version in ("0.1.11", "0.1.16")]
    run = cli("compare", root, *pairs, "--target", "100", "--probe", "canary/plain*", "--offline")
    assert (run.code, "0.1.11" in run.out, "0.1.16" in run.out) == (0, True, True), run


def test_a_file_is_not_judged_with_a_pin_that_it_would_not_get(cli, tree):
    image = f"FROM x\nRUN pip install '{DSL}[cu13]==4.6.0' {QUACK}==0.6.1 tilelang==0.1.11\n"
    root = tree({"requirements.txt": f"{PAIR}{TVM_FFI}==0.1.10\n", "Dockerfile": image})
    run = cli("pin", "4.6.2,0.6.4", f"{TVM_FFI}==0.1.11", root)
    assert (run.code, "tilelang 0.1.11 + apache-tvm-ffi 0.1.16" in run.out) == (1, True)
