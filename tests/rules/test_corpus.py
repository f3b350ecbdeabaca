"""Real repositories' dependency files, with the knowledge and evidence that pinsync ships."""

import pytest

from pinsync.repository.discovery import root_install
from pinsync.repository.project import open_project
from pinsync.rules.run import check
from tests.rules.support import brief, fixed
from tests.support.checkout import places

FA4_COPY = "python/sglang/kernels/ops/attention/flash_attn/cute/pyproject.toml"
MSA = "tokenspeed-kernel/python/tokenspeed_kernel/thirdparty/msa/cute/requirements.txt"
FA4_LINES = {f"flash_attn/cute/pyproject.toml:{line}" for line in (25, 31, 35)}
ERRORS = {
    "sglang-before": {"python/pyproject.toml:66", *(f"{FA4_COPY}:{n}" for n in (25, 31, 35))},
    "sglang-after": set(),
    "vllm-0.26.0": {"requirements/cuda.txt:29"},
    "vllm-0.27.1": set(),
    "vllm-0.28.0": set(),
    "tokenspeed": {f"{MSA}:1", "tokenspeed-mla/pyproject.toml:14"},
    "nemo-rl": set(),
    "flashinfer": set(),
    "flash-attention": FA4_LINES,
    "liger-kernel": set(),
}
CU12_WARNING = "warning known-bad flash_attn/cute/pyproject.toml:31"
WARNINGS = {
    # The FA4 that it gets cannot build one kernel for sm_120.
    "sglang-after": ["warning known-bad python/pyproject.toml:35"],
    "nemo-rl": ["warning known-bad uv.lock:4866"],
    # With no CUDA extra it gets cu12, on which one GEMM does not build for sm_120.
    "flash-attention": [CU12_WARNING],
    "liger-kernel": ["warning unreadable pyproject.toml:12"],
}
ABOUT_EVIDENCE = ("unproven-pair", "failed-pair")


def contents(root):
    return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def warnings(root):
    found = check(open_project(root))
    return brief(f for f in found if f.severity == "warning" and f.rule not in ABOUT_EVIDENCE)


@pytest.mark.parametrize("name", ERRORS)
def test_exit_code_lines_and_warnings(cli, corpus, name):
    root = corpus(name)
    run = cli("check", root, "--format", "json")
    errors = {place.split()[2] for place in places(run) if place.split()[1] == "error"}
    assert errors == ERRORS[name]
    assert run.code == (1 if ERRORS[name] else 0)
    assert warnings(root) == WARNINGS.get(name, [])


def test_sglang_is_told_what_it_installs_and_is_repaired(cli, corpus):
    root = corpus("sglang-before")
    [bad] = [each for each in check(open_project(root)) if each.rule == "known-bad"]
    assert "installs the known-bad pair 4.6.0 + 0.6.3" in bad.message
    assert [str(each.location) for each in bad.related] == ["python/pyproject.toml:49"]
    assert cli("check", root, "--fix").code == 0
    assert contents(root) == contents(corpus("sglang-after"))


@pytest.mark.parametrize("name", [name for name, errors in ERRORS.items() if not errors])
def test_a_sound_repository_needs_no_fix(corpus, name):
    assert fixed(corpus(name)) == {}


def test_pin_changes_two_lines_of_vllm(corpus):
    root = corpus("vllm-0.27.1")
    before = (root / "requirements/cuda.txt").read_text().splitlines()
    [after] = fixed(root, "4.6.2,0.6.4").values()
    assert [line for line in after.splitlines() if line not in before] == [
        "nvidia-cutlass-dsl[cu13]==4.6.2",
        "quack-kernels==0.6.4  # Required for CUTLASS DSL 4.6 by MSA",
    ]


def test_vllm_compiled_files_are_locks(corpus):
    manifests = open_project(corpus("vllm-0.28.0")).repository.manifests
    compiled = manifests["requirements/test/cuda.txt"]
    assert {(each.role, each.slot) for each in compiled.declarations} == {("lock", None)}


def test_tokenspeed_keeps_its_pair_and_its_libs_follow(corpus):
    root = corpus("tokenspeed")
    changed = fixed(root)
    assert set(changed) == {MSA, "tokenspeed-mla/pyproject.toml"}
    assert changed[MSA] == "nvidia-cutlass-dsl==4.6.0\nquack-kernels==0.6.1\n"
    moved = fixed(root, "4.6.2,0.6.4")["tokenspeed-kernel/python/requirements/cuda.txt"]
    assert "nvidia-cutlass-dsl-libs-cu13==4.6.2\n" in moved


def test_nemo_drifts_without_its_conflicts(corpus):
    root = corpus("nemo-rl")
    manifest = root / "pyproject.toml"
    manifest.write_text(manifest.read_text().replace("\nconflicts = [", "\nunused = ["))
    drifting = "error drift 3rdparty/TensorRT-LLM-workspace/pyproject.toml:38"
    assert drifting in brief(check(open_project(root)))


def test_flash_attention_under_the_range_policy(cli, corpus):
    root = corpus("flash-attention")
    (root / "pinsync.toml").write_text('policy = "range"\n')
    assert cli("check", root).code == 0
    assert warnings(root) == ["warning range-floor flash_attn/cute/pyproject.toml:31", CU12_WARNING]


def test_the_resolver_gets_all_that_the_root_installs(corpus):
    install = root_install(open_project(corpus("vllm-0.28.0"), everything=True))
    assert install.path == "requirements/cuda.txt"
    assert install.named("transformers")[0].location.path == "requirements/common.txt"
    assert "3.12" in install.requires_python
    assert [index.kind for index in install.indexes] == ["extra-index-url"]
