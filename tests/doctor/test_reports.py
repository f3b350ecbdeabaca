"""`doctor --from`. The reports are made up, in the shapes that the real tools print."""

import io
import shlex

import pytest

from pinsync.evidence.store import rewrite
from pinsync.model.pair import DSL, FA4, QUACK
from pinsync.model.settings import Settings
from tests.rules.support import records

BAD = {DSL: "4.6.0", QUACK: "0.6.3"}
SHAPES = {
    "pip freeze": "{name}=={version}",
    "pip list": "{name}           {version}",
    "pip list, editable": "{name} {version} /src/checkout",
    "pip show": "Name: {name}\nVersion: {version}\nSummary: text\n---",
    "pip list as JSON": '{{"name": "{name}", "version": "{version}"}},',
    "collect_env": "[pip3] {name}=={version}\n[conda] {name}   0.1.0   pypi_0   pypi",
    "conda list": "{name}   {version}   pypi_0   pypi",
    "uv's changes": " - {name}==0.1.0\n + {name}=={version}",
    "a wheel's URL": "{name} @ file:///w/{name}-{version}-py3-none-any.whl#sha256=00",
    "bullets": "- **{name}**: `{version}` (from the image)",
    "a table": "| {name} | {version} |",
    "a quotation": "> {name}=={version}",
    "colours": "\x1b[1m{name}\x1b[0m=={version}",
}
PROSE = f"""It worked with {QUACK} 0.6.1, I think. I also tried
pip install {DSL}==4.8.0
and was told that {QUACK} 0.6.4 requires {DSL}==4.6.2, but you have {DSL} 4.5.2.
"""
SGLANG = """CUDA available: True
GPU 0,1: NVIDIA Graphics Device
GPU 0,1 Compute Capability: 10.3
CUDA Driver Version: 580.65.06
PyTorch: 2.11.0+cu130
sglang: 0.5.17
flashinfer_python: 0.6.15.post1
flashinfer_cubin: 0.6.15.post1
flashinfer_jit_cache: Module Not Found
vllm: Module Not Found
"""
VLLM = f"""PyTorch version              : 2.11.0+cu130
Python platform              : Linux-6.8.0-aarch64-with-glibc2.39
Is CUDA available            : True
GPU models and configuration : GPU 0: NVIDIA GB200
Nvidia driver version        : 570.86.15
[pip3] {DSL}==4.6.0
[pip3] {DSL}-libs-base==4.6.0
[pip3] {DSL}-libs-cu13==4.6.0
[pip3] torch==2.11.0
vLLM Version                 : 0.26.0
"""
JOIN = "error[TYPE_UNSTABLE_JOIN]: `first` has two types\n"
NO_MMA = "AttributeError: module 'cutlass.cute.core' has no attribute 'ThrMma'"


def frozen(dsl, quack, *more):
    return "\n".join([f"{DSL}=={dsl}", f"{DSL}-libs-cu13=={dsl}", f"{QUACK}=={quack}", *more, ""])


def traceback(package, error):
    frame = f'File "/venv/lib/python3.12/site-packages/{package}/kernel.py", line 7, in <module>'
    return f"(Worker pid=9) ERROR   {frame}\n(Worker pid=9) ERROR {error}\n"


def found(run, rule):
    (finding,) = (each for each in run.json["findings"] if each["rule"] == rule)
    return finding


def verdicts(run):
    return [(each["rule"], each["severity"]) for each in run.json["findings"]]


@pytest.fixture
def doctor(cli, tree):
    def run(report, *words, files=None):
        root = tree(files or {})
        (root / "report.txt").write_bytes(report.encode() if isinstance(report, str) else report)
        return cli("doctor", root, "--from", root / "report.txt", "--format", "json", *words)

    return run


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_list_is_read_and_the_prose_around_it_is_not(doctor, shape):
    entries = "\n".join(shape.format(name=name, version=BAD[name]) for name in BAD)
    run = doctor(f"{PROSE}```\n{entries}\n```\n{PROSE}")
    assert (run.code, verdicts(run)) == (1, [("known-bad", "error")])
    assert BAD.items() <= run.json["report"]["packages"].items()


@pytest.mark.parametrize(
    "report",
    [
        "\ufeffNVIDIA_Cutlass.DSL == 4.6.0 \r\nquack_kernels\t0.6.3\r\n",
        f"{DSL}: 4.6\nPyTorch: 2.9\ntorch==2.11.0\n" + frozen("4.6.0", "0.6.3"),
        f"Environment: torch 2.11.0, {DSL} 4.6.0, {QUACK} 0.6.3.",
        f"caf\xe9\n{DSL}\n".encode("latin-1") + frozen("4.6.0", "0.6.3").encode(),
    ],
)
def test_a_report_as_people_type_and_save_it(doctor, report):
    assert verdicts(doctor(report)) == [("known-bad", "error")]


def test_standard_input(cli, tree, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(frozen("4.6.0", "0.6.3").encode()))
    monkeypatch.setattr("sys.stdin", stream)
    run = cli("doctor", tree({}), "--from", "-")
    assert (run.code, "stdin:3:" in run.out, "TYPE_UNSTABLE_JOIN" in run.out) == (1, True, True)


def test_a_sound_stack_passes_whatever_the_repository_pins(doctor):
    run = doctor(frozen("4.6.2", "0.6.4"), files={"requirements.txt": frozen("4.8.0", "0.6.5")})
    assert (run.code, verdicts(run)) == (0, [])


@pytest.mark.parametrize(
    ("report", "moved"),
    [
        (frozen("4.6.0", "0.6.3", f"{FA4}==4.0.0b19"), QUACK),
        (frozen("4.6.0", "0.5.0") + traceback("quack", NO_MMA), QUACK),
        (frozen("4.7.1", "0.6.5", f"{FA4}==4.0.0b19"), FA4),
        (frozen("4.6.2", "0.6.4", "apache-tvm-ffi==0.1.9"), "apache-tvm-ffi"),
        (frozen("4.6.2", "0.6.1"), QUACK),
    ],
)
def test_the_repair_moves_one_member_and_then_passes(doctor, report, moved):
    run = doctor(report)
    (remedy,) = {each["remedy"] for each in run.json["findings"]}
    pins = [word for word in shlex.split(remedy) if "==" in word]
    changed = [pin.partition("==")[0] for pin in pins if pin.replace("[cu13]", "") not in report]
    assert (run.code, changed) == (1, [moved])
    assert verdicts(doctor("\n".join(pins))) == []


@pytest.mark.parametrize(("report", "target"), [(SGLANG, "sm_103"), (VLLM, "sm_100")])
def test_what_a_report_leaves_out_is_inferred_and_is_an_error_once_the_crash_agrees(
    doctor, report, target
):
    run = doctor(report)
    assert verdicts(run) == [("known-bad", "warning"), ("partial-report", "warning")]
    facts = run.json["report"]
    assert (facts["origins"][QUACK], facts["cuda"], facts["targets"]) == (
        "forecast",
        "cu13",
        [target],
    )
    finding = found(doctor(report + JOIN), "known-bad")
    assert (finding["severity"], finding["line"]) == ("error", 11)
    assert f"{QUACK}==0.6.1" in finding["remedy"]


def test_a_dsl_that_is_only_inferred_is_no_silent_pass(doctor):
    assert verdicts(doctor("sglang: 0.5.5.post3")) == [("partial-report", "warning")]


def test_a_failure_on_record_counts_and_is_repaired(doctor, tree):
    failed = records("4.8.0,0.6.5", {"canary/guard": "failed"}, targets=["sm_100"])
    rewrite(tree({}) / Settings().evidence, lambda _: failed)
    run = doctor(frozen("4.8.0", "0.6.5", "GPU 0: NVIDIA B200"))
    assert (run.code, verdicts(run)) == (1, [("failed-pair", "error")])
    assert f"{DSL}[cu13]==4.8.1" in found(run, "failed-pair")["remedy"]


def test_a_framework_that_is_not_known_leaves_a_gap(doctor):
    run = doctor(VLLM.replace("0.26.0", "0.26.1rc1.dev9+g1234567"))
    assert verdicts(run) == [("partial-report", "warning")]
    assert run.json["report"]["machine"] == "aarch64"


def test_a_release_without_tables_is_said_and_can_be_left_for_a_name(doctor):
    assert verdicts(doctor(f"{DSL}==4.99.0")) == [("partial-report", "warning")]
    run = doctor(f"{DSL}==4.2.1\nmodule 'cutlass.cute.arch' has no attribute 'fmin'")
    assert f"pip install {DSL}==4.5." in found(run, "missing-name")["remedy"]


@pytest.mark.parametrize(
    ("line", "targets"),
    [
        ("GPU 0: NVIDIA GeForce RTX 5090", ["sm_120"]),
        ("GPU 0,1: NVIDIA A100-SXM4-80GB", ["sm_80"]),
        ("- **GPU**: 8x H100 (80 GB), 120 W idle", ["sm_90"]),
        ("|   0  NVIDIA GB10        Off |", ["sm_121"]),
        ("GPU 0: some other card, 90 GB", []),
    ],
)
def test_the_gpu_is_the_target(doctor, line, targets):
    run = doctor(frozen("4.6.2", "0.6.4", f"{FA4}==4.0.0b19", line))
    assert run.json["report"]["targets"] == targets
    # This FA4 has known faults on these, and none on Hopper.
    assert run.code == (targets in (["sm_80"], ["sm_120"], ["sm_121"]))


def test_a_name_that_a_framework_misses_is_for_the_framework_to_mend(doctor):
    finding = found(doctor(VLLM + traceback("vllm", NO_MMA)), "missing-name")
    assert (finding["severity"], finding["line"]) == ("error", 12)
    assert "4.6.0 has no `cutlass.cute.core.ThrMma`" in finding["message"]
    assert "this stack has `cutlass.cute.ThrMma`" in finding["notes"]
    assert "code of vllm" in finding["remedy"]


def test_a_missing_name_is_brought_back_where_nothing_holds_the_stack(doctor):
    error = "ImportError: cannot import name 'sub_packed_f32x2' from 'quack.activation' (a.py)"
    run = doctor(frozen("4.8.0", "0.6.5") + traceback("mine", error))
    assert verdicts(run) == [("missing-name", "error")]
    assert f"{QUACK}==0.6.4" in found(run, "missing-name")["remedy"]


@pytest.mark.parametrize(
    "error", ["No module named 'cutlass'", "module 'cutlass.cute' has no attribute 'compile'"]
)
def test_a_name_that_the_release_has_means_damaged_files(doctor, error):
    finding = found(doctor(frozen("4.6.2", "0.6.4", error)), "missing-name")
    assert "lost or overwritten" in finding["message"]
    assert "uninstall" in finding["remedy"] and "[cu13]==4.6.2" in finding["remedy"]


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        ([f"{DSL}-libs-base==4.7.0"], "mixed-dsl-wheels"),
        (["flashinfer_python: 0.6.14", "flashinfer_cubin: 0.6.13"], "group-drift"),
        (["torch==2.11.0+cu130", "torchvision==0.26.0+cu129"], "mixed-cuda"),
        (["torch==2.11.0+cu130", "Nvidia driver version: 575.57.08"], "old-driver"),
    ],
)
def test_a_report_gets_the_audit_of_an_environment(doctor, lines, rule):
    assert verdicts(doctor(frozen("4.6.2", "0.6.4", *lines))) == [(rule, "error")]


def test_a_fault_of_one_flavour_is_a_warning_where_the_flavour_is_a_guess(doctor):
    report = f"{DSL}==4.6.2\n{QUACK}==0.6.4\n{FA4}==4.0.0b19\n"
    assert verdicts(doctor(report)) == [("known-bad", "warning")]
    assert verdicts(doctor(f"{report}{DSL}-libs-cu12==4.6.2")) == [("known-bad", "error")]


def test_a_known_error_without_versions_is_named_and_is_no_pass(doctor):
    run = doctor(JOIN)
    assert (run.code, verdicts(run)) == (2, [("known-bad", "warning")])


@pytest.mark.parametrize(
    ("report", "said"),
    [
        ("", "nothing here"),
        (f"{PROSE}numpy==2.1.0\nNo module named 'yaml'", "nothing here"),
        (f"{QUACK}==0.6.5", "nothing here"),
        (f"{DSL} @ git+https://code.example/dsl@main", "nothing here"),
        (frozen("4.6.2", "0.6.4") + frozen("4.6.0", "0.6.3"), "and 4.6.2 on line 1"),
        (frozen("4.6.0", "0.6.3").encode("utf-16"), "UTF-16"),
        (b"x" * (8 * 2**20 + 1), "8 MiB at most"),
    ],
    ids=range(7),
)
def test_a_report_that_cannot_be_judged_is_no_pass(doctor, report, said):
    run = doctor(report)
    assert (run.code, run.out, said in run.err) == (2, "", True)


@pytest.mark.parametrize(
    "words", [["absent.txt"], ["."], ["-", "--verify"], ["-", "--python", "p"]]
)
def test_a_wrong_command_line(cli, tree, words):
    run = cli("doctor", tree({}), "--from", *words)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)


def test_a_token_in_a_report_is_not_shown(cli, tree):
    link = f"{QUACK} @ https://me:s3cret@w.example/quack_kernels-0.6.3-py3-none-any.whl?k=s3cret"
    root = tree({"report.txt": f"{DSL}==4.6.0\n{link}\n"})
    run = cli("doctor", root, "--from", root / "report.txt")
    assert (run.code, "w.example" in run.out, "s3cret" in run.out + run.err) == (1, True, False)


def test_an_error_that_nothing_explains_is_said(doctor):
    source = "    except KeyError:\n    raise RuntimeError(text)\n"
    crash = source + traceback("mine", "torch.AcceleratorError: the widget broke")
    finding = found(doctor(frozen("4.6.2", "0.6.4") + crash), "unknown-error")
    assert (finding["line"], "the widget broke" in finding["message"]) == (7, True)
    assert verdicts(doctor(frozen("4.6.2", "0.6.4") + source)) == []
    bad = frozen("4.6.0", "0.6.3") + crash
    assert verdicts(doctor(bad)) == [("known-bad", "error"), ("unknown-error", "warning")]
    assert verdicts(doctor(bad + JOIN)) == [("known-bad", "error")]
    # The symptom of a fault that these versions do not have.
    assert verdicts(doctor(frozen("4.6.2", "0.6.4") + JOIN)) == [("unknown-error", "warning")]


def test_a_traceback_outweighs_a_guessed_version(doctor):
    report = f"{DSL}==4.6.0\n{DSL}-libs-cu13==4.6.0\nvllm==0.26.0\n"
    assert doctor(report).json["report"]["packages"][QUACK] == "0.6.3"
    run = doctor(report + traceback("quack", NO_MMA))
    assert run.json["report"]["packages"][QUACK] == "0.5.0"
    assert run.json["report"]["origins"][QUACK] == "forecast"
    finding = found(run, "known-bad")
    assert (finding["severity"], finding["line"]) == ("error", 5)


def test_a_traceback_outweighs_a_frameworks_pin(doctor):
    error = "AttributeError: module 'cutlass.cute' has no attribute 'ThrMma'"
    finding = found(doctor(SGLANG + traceback("sglang", error)), "missing-name")
    assert "hardly the nvidia-cutlass-dsl 4.6.0" in finding["message"]


def test_the_cuda_compilers_wheels_are_kept_in_step(doctor):
    wheels = ["nvidia-cuda-nvcc==13.2.86", "nvidia-nvvm==13.5.79", "nvidia-cuda-runtime==13.0.96"]
    report = frozen("4.8.0", "0.6.5", *wheels)
    finding = found(doctor(report), "mixed-cuda-compiler")
    pins = shlex.split(finding["remedy"])[-2:]
    assert (finding["severity"], pins) == (
        "warning",
        ["nvidia-cuda-nvcc==13.0.*", "nvidia-nvvm==13.0.*"],
    )
    crash = "RuntimeError: ptxas fatal : Unsupported .version 9.5"
    assert verdicts(doctor(report + crash)) == [("mixed-cuda-compiler", "error")]
    assert verdicts(doctor(report.replace("13.2.86", "13.0.88").replace("13.5", "13.0"))) == []


def test_the_newer_banner_of_nvidia_smi(doctor):
    banner = "| NVIDIA-SMI 575.57.08   KMD Version: 575.57.08   CUDA UMD Version: {} |"
    report = frozen("4.6.2", "0.6.4", "torch==2.11.0+cu130", banner)
    assert verdicts(doctor(report.format("12.9"))) == [("old-driver", "error")]
    assert verdicts(doctor(report.format("13.3"))) == []


def test_a_report_with_triton_and_no_dsl(doctor):
    crash = "triton.compiler.errors.CompilationError: Block pointers have been removed"
    assert (doctor("triton==3.9.0").code, verdicts(doctor("triton==3.9.0"))) == (0, [])
    assert verdicts(doctor(f"triton==3.9.0\n{crash}")) == [("known-error", "error")]
    assert verdicts(doctor(f"triton==3.6.0\n{crash}")) == [("unknown-error", "warning")]
    assert doctor("triton==3.6.0\n" + traceback("cutlass", "KeyError: 1")).code == 2


@pytest.mark.parametrize(
    ("lines", "severity"),
    [
        ("triton==3.6.0\nfla-core==0.6.2\nGPU 0: NVIDIA H100", "warning"),
        ("triton==3.7.1\nfla-core==0.6.2\nGPU 0: NVIDIA H100", None),
        ("triton==3.6.0\nGPU 0: NVIDIA H100", None),
        ("triton==3.5.1\nGPU 0: NVIDIA GB10", "error"),
        (frozen("4.8.0", "0.6.5", "flashinfer-python==0.6.7", "GPU 0: NVIDIA B300"), "warning"),
        (frozen("4.8.0", "0.6.5", "flashinfer-python==0.6.17", "GPU 0: NVIDIA B200"), "warning"),
    ],
)
def test_faults_beside_the_pair(doctor, lines, severity):
    known = [each for each in verdicts(doctor(lines)) if each[0] == "known-bad"]
    assert known == ([("known-bad", severity)] if severity else [])
