"""What `verify` concludes, prints and records."""

import pytest

from tests.support.index import build_wheel
from tests.support.standing import standing
from tests.verify.conftest import ALL_FAMILIES


def test_a_sound_pair_is_compiled_and_recorded(stack):
    run = stack.verify()
    assert run.code == 0
    assert run.verdicts == dict.fromkeys(ALL_FAMILIES, "compiled")
    assert run.results["fa4/plain"]["packages"] == {
        "apache-tvm-ffi": "0.1.12",
        "flash-attn-4": "4.0.0b43",
        "nvidia-cutlass-dsl": "4.6.2",
        "quack-kernels": "0.6.4",
    }
    assert standing(stack.records()) == "compiled"
    assert str(stack.folder) not in stack.evidence.read_text()


def test_without_a_pair_it_proves_what_the_repository_would_install(stack):
    (stack.repository / "requirements.txt").write_text("nvidia-cutlass-dsl==4.6.0\nquack-kernels\n")
    stack.script(ALL_FAMILIES | {"fa4/plain": "fail_with_quack 0.6.3@attention"})
    run = stack.run("verify", *stack.sources, "--target", "B200")
    assert run.code == 1
    assert "nvidia-cutlass-dsl 4.6.0 + quack-kernels 0.6.3 (cu12" in run.out
    assert "failed at compile: fa4/plain on sm_100\n  REJECTED\n  log: " in run.out
    assert standing(stack.records()) == "failed"


def test_the_range_policy_proves_both_ends(stack):
    (stack.repository / "pinsync.toml").write_text('policy = "range"\n')
    ranges = "nvidia-cutlass-dsl>=4.6.2\nquack-kernels>=0.6.4\napache-tvm-ffi>=0.1.11\n"
    (stack.repository / "requirements.txt").write_text(ranges)
    assert stack.run("verify", *stack.sources, "--target", "100").code == 0
    ends = [(str(c.core), c.versions["apache-tvm-ffi"]) for c, *_ in stack.records()]
    assert ends == [("4.6.2 + 0.6.4", "0.1.11"), ("4.8.0 + 0.6.5", "0.1.12")]


def test_only_the_target_whose_gpu_is_present_is_run(stack):
    stack.plug_in_gpu()
    run = stack.verify("--target", "sm_90", "--target", "sm_100", "--probe", "fa4")
    assert {(r["target"], r["verdict"], r["gpu"]) for r in run.json["results"]} == {
        ("sm_90", "ran", "NVIDIA H100"),
        ("sm_100", "compiled", None),
    }
    assert {record.conditions.driver for record in stack.records()} == {"580.1", ""}


def test_a_gpu_that_is_hidden_is_not_used(stack):
    stack.plug_in_gpu()
    stack.env["CUDA_VISIBLE_DEVICES"] = "1"
    assert set(stack.verify("--target", "sm_90").verdicts.values()) == {"compiled"}


def test_a_broken_driver_is_not_taken_for_a_machine_without_a_gpu(stack):
    stack.plug_in_gpu("Driver/library version mismatch", code=18)
    run = stack.verify("--target", "sm_90")
    assert run.code == 2
    assert "version mismatch" in run.err


def test_a_selection_is_no_proof_until_the_rest_has_run(stack):
    assert stack.verify("--probe", "import", "--probe", "quack/*8").code == 0
    (record,) = stack.records()
    assert record.gaps == {"quack/w4a16", "fa4/plain", "w4a16", "attention"}
    assert standing([record]) == "unknown"
    stack.verify("--probe", "*/w4a16", "--probe", "fa4/*")
    assert standing(stack.records()) == "compiled"


@pytest.mark.parametrize("glob", ["nothing", "fa4/nothing", "quack/w4a16"])
def test_a_run_in_which_nothing_passed_is_no_success(stack, glob):
    stack.script(ALL_FAMILIES | {"quack/w4a16": "unsupported@w4a16"})
    assert stack.verify("--probe", glob).code == 2


def test_each_family_needs_a_pass(stack):
    stack.script(ALL_FAMILIES | {"quack/w4a16": "unsupported@w4a16"})
    run = stack.verify()
    assert run.code == 2
    assert run.json["warnings"] == ["4.6.2 + 0.6.4: no w4a16 kernel exists for sm_100"]
    assert standing(stack.records()) == "unknown"


def test_a_bundled_kernel_covers_a_family_but_not_the_case_that_is_missing(stack):
    lacking = {"quack/w4a16": "unsupported@w4a16", "bundled/w4a16": "succeed@w4a16"}
    run = stack.script(ALL_FAMILIES | lacking).verify()
    assert run.code == 0
    assert run.verdicts["quack/w4a16"] == "unsupported"
    assert "no w4a16 kernel for sm_100; the bundled kernel covers" in run.json["notes"][0]


def test_an_import_that_fails_in_the_packages_blames_the_pair(stack):
    broken = {"quack/__init__.py": "import cutlass\ncutlass.ThrMma\n"}
    build_wheel(stack.wheels, "quack-kernels", "0.6.4", files=broken)
    run = stack.verify()
    assert run.code == 1
    (result,) = run.results.values()
    assert (result["probe"], result["verdict"], result["stage"]) == ("import", "failed", "import")
    assert "ThrMma" in result["error"]
    assert standing(stack.records()) == "failed"


def test_a_broken_torch_blames_nobody(stack):
    stack.put_in_base({"torch/__init__.py": "raise ImportError('libcudnn is missing')"})
    run = stack.verify()
    assert (run.code, run.verdicts) == (2, {"import/pair": "inconclusive"})
    assert not stack.evidence.exists()


def test_a_flavour_other_than_the_one_asked_for_is_inconclusive(stack):
    loads_cu12 = "import types\nCUDA_VERSION = types.SimpleNamespace(major=12)\n"
    files = {"cutlass/__init__.py": loads_cu12}
    build_wheel(stack.wheels, "nvidia-cutlass-dsl-libs-base", "4.6.2", files=files)
    run = stack.verify()
    assert run.code == 2
    assert "--cuda cu12" in run.results["import/pair"]["error"]
    assert stack.verify("--cuda", "cu12").code == 0


def test_fail_fast_drops_only_the_pair_that_fell(stack):
    stack.script({"canary/guard": "fail_with_quack 0.6.3"} | ALL_FAMILIES)
    pairs = ("--pair", "4.6.0,0.6.3", "--pair", "4.6.2,0.6.4")
    run = stack.verify(*pairs, "--target", "90", "--target", "100", "--fail-fast", "--jobs", "1")
    versions = [result["packages"]["quack-kernels"] for result in run.json["results"]]
    assert run.code == 1
    assert (versions.count("0.6.3"), versions.count("0.6.4")) == (1, 10)


@pytest.mark.parametrize(
    ("spill", "time", "expected"),
    [
        (112, 100, "spills 112 bytes, up from 0 with 4.6.2 + 0.6.4"),
        (0, 125, "takes 125 us, up from 100 with 4.6.2 + 0.6.4 (noise 4 us)"),
        (0, 110, None),
    ],
)
def test_a_candidate_is_compared_with_the_current_pair(stack, spill, time, expected):
    stack.plug_in_gpu()
    stack.script({"fa4/plain": f"figures 0.6.5 {spill} {time}"})
    run = stack.verify("--pair", "4.6.2,0.6.4", "--pair", "4.8.0,0.6.5", "--target", "sm_90")
    warnings = [f"4.8.0 + 0.6.5: fa4/plain on sm_90 {expected}"] if expected else []
    assert (run.code, run.json["warnings"]) == (0, warnings)


def test_errors_stay_text_and_hold_no_url(stack):
    stack.script({"fa4/plain": "fail \x1b[2J see https://index.example/simple ```"})
    assert "\x1b" not in stack.verify("--format", "full").out
    assert "````text" in stack.verify("--format", "markdown").out
    assert "index.example" not in stack.evidence.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--pair", "4.6.x"], "is not a pair"),
        (["--pair", "4.6.9,0.6.4"], "4.6.9"),
        (["--pair", "4.6.0,0.6.4"], "cannot be installed"),
        (["--target", "sm_75"], "unknown target 'sm_75'"),
        (["--python", "/no/python"], "/no/python"),
        (["--with", "not a requirement"], "not a requirement"),
    ],
)
def test_bad_input_gets_one_message(stack, words, cause):
    run = stack.verify(*words)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err
