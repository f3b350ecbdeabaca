"""Needs a GPU, and the DSL installed beside a CUDA build of torch."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.kernels import planted_faults

pytestmark = pytest.mark.gpu

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)
pytest.importorskip("cutlass")

from pinsync_kernels.bundled import fp4, fp8_gemm, references, trials  # noqa: E402
from pinsync_kernels.bundled.attention import attention  # noqa: E402
from pinsync_kernels.bundled.w4a16_gemm import w4a16_gemm  # noqa: E402
from pinsync_kernels.harness import numerics  # noqa: E402
from pinsync_kernels.probes.bundled import FOUR_ATOMICS, FP8_SHAPES, ONE_ROUNDING, TWO_ROUNDINGS  # noqa: E402

FORMATS = pytest.mark.parametrize("format", [fp4.MXFP4, fp4.NVFP4], ids=lambda each: each.name)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def outcomes():
    target = "sm_{}{}".format(*torch.cuda.get_device_capability())
    command = [sys.executable, planted_faults.__file__, target]
    return json.loads(subprocess.check_output(command, timeout=600).splitlines()[-1])


def random(*shape):
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


@pytest.mark.parametrize(("plant", "case"), planted_faults.PLANTED)
def test_a_planted_fault_fails_at_numerics(outcomes, plant, case):
    outcome = outcomes[f"{plant.__name__} {case}"]
    assert (outcome["verdict"], outcome["stage"]) == ("failed", "numerics"), outcome
    assert ("unwritten" in outcome["error"]) == (plant is planted_faults.unwritten_tile)


@pytest.mark.parametrize("case", [case for _, case in planted_faults.CONTROLS])
def test_without_a_fault_the_case_runs(outcomes, case):
    outcome = outcomes[f"no_fault {case}"]
    lacks_it = case == "fp4-mma" and torch.cuda.get_device_capability()[0] != 12
    assert outcome["verdict"] == ("unsupported" if lacks_it else "ran"), outcome


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(1, 1, 1, 1, 1), (2, 64, 128, 2, 2), (1, 150, 20, 6, 2), (1, 3, 700, 96, 1)],
    ids=["one-key", "whole-tiles", "more-queries-than-keys", "group-wider-than-a-tile"],
)
def test_attention_at_its_edges_with_every_feature(shape, causal):
    trial = trials.attention_trial(shape, head_dim=64, causal=causal, splits=7, bias_extent=65)
    with numerics.poisoned(trial.outputs):
        out = trial.launch()
    assert numerics.compare([out], [trial.reference()]).breach(TWO_ROUNDINGS) is None


@pytest.mark.parametrize(("splits", "bounds"), [(1, ONE_ROUNDING), (4, FOUR_ATOMICS)])
def test_the_fp8_kernel_of_the_other_targets_is_right_on_hopper_too(monkeypatch, splits, bounds):
    monkeypatch.setattr(fp8_gemm, "HOPPER", None)
    trial = trials.together([trials.fp8_trial(shape, splits=splits) for shape in FP8_SHAPES])
    with numerics.poisoned(trial.outputs):
        outputs = trial.launch()
    assert numerics.compare(outputs, trial.reference()).breach(bounds) is None


@FORMATS
def test_every_weight_is_decoded_exactly_at_every_scale(format):
    scales = torch.arange(128, device="cuda").unsqueeze(1).repeat(1, 64 // format.block)
    scales = 3 + scales * 248 // 127 if format == fp4.MXFP4 else scales.clamp(max=126)
    codes = torch.rand(128, 64, device="cuda").argsort(1) % 16
    weight = fp4.Fp4Weight(format, codes.byte(), scales.byte(), tensor_scale=1.0)
    identity = torch.eye(64, dtype=torch.bfloat16, device="cuda")
    out = w4a16_gemm(identity, fp4.pack(weight), random(64, 128))
    assert torch.equal(out.double(), weight.dequantize().T)


@FORMATS
@pytest.mark.parametrize("ranks", [1, 2, 4, 6, 8])
def test_ranks_that_split_n_fill_their_own_columns(format, ranks):
    activations, weight = random(5, 256), fp4.quantize(random(2880, 256), format)
    out = random(5, fp4.padded_size(2880, ranks, format)).fill_(torch.nan)
    for shard, columns in zip(fp4.shard(weight, ranks, dim=0), out.chunk(ranks, 1), strict=True):
        w4a16_gemm(activations, fp4.pack(shard), columns)
    expected = references.w4a16_gemm(activations, weight)
    assert numerics.compare([out[:, :2880]], [expected]).breach(ONE_ROUNDING) is None
    assert not out[:, 2880:].any()


def test_tensors_that_do_not_fit_are_refused():
    packed = fp4.pack(fp4.quantize(random(64, 128), fp4.MXFP4))
    with pytest.raises(ValueError, match="pad the activations"):
        w4a16_gemm(random(4, 96), packed, random(4, 64))
    with pytest.raises(ValueError, match="out"):
        w4a16_gemm(random(4, 128), packed, random(3, 64))
    with pytest.raises(ValueError, match=r"(?i)misaligned"):
        w4a16_gemm(random(4, 136)[:, 1:129], packed, random(4, 64))
    with pytest.raises(ValueError, match="scales"):
        w4a16_gemm(random(4, 128), replace(packed, scales=packed.scales[:1]), random(4, 64))
    q, k = random(1, 4, 3, 64), random(1, 4, 2, 64)
    with pytest.raises(ValueError, match="3 query heads cannot share 2"):
        attention(q, k, k, q.clone())
