from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")

from pinsync_kernels.bundled import fp8, references  # noqa: E402
from pinsync_kernels.harness.numerics import compare  # noqa: E402
from pinsync_kernels.probes.bundled import FOUR_ATOMICS, FP8_SHAPES, ONE_ROUNDING  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def operands(m, n, k):
    return fp8.quantize_activations(torch.randn(m, k)), fp8.quantize_weight(torch.randn(n, k))


def parts(activations, weight):
    """What each of four splits would add."""
    a, b = activations.dequantize().chunk(4, 1), weight.dequantize().chunk(4, 1)
    return [left @ right.T for left, right in zip(a, b, strict=True)]


def test_each_block_has_a_scale_of_its_own():
    sizes = torch.tensor([[1e-3, 1.0], [1e3, 0.0]])
    matrix = torch.kron(sizes, torch.linspace(-1, 1, 128).repeat(128, 1))
    for quantized in (fp8.quantize_weight(matrix), fp8.quantize_activations(matrix)):
        assert torch.allclose(quantized.dequantize().float(), matrix, rtol=2**-4, atol=0)
    assert torch.allclose(fp8.quantize_weight(matrix).scales, sizes / 448)
    assert fp8.quantize_activations(matrix).scales.shape == (256, 2)


def test_the_reference_scales_each_blocks_product():
    a, b = operands(3, 256, 256)
    blocks = (a.values.double().view(3, 2, 128), b.values.double().view(2, 128, 2, 128))
    expected = torch.einsum("mbk,tnbk,mb,tb->mtn", *blocks, a.scales.double(), b.scales.double())
    assert torch.allclose(references.fp8_gemm(a, b), expected.flatten(1))


@pytest.mark.parametrize("shape", FP8_SHAPES[:3])
def test_the_bounds_admit_the_roundings_that_they_name(shape):
    inputs = operands(*shape)
    exact = references.fp8_gemm(*inputs)
    assert compare([exact.bfloat16()], [exact]).breach(ONE_ROUNDING) is None
    atomics = sum(part.bfloat16() for part in parts(*inputs))
    assert compare([atomics], [exact.bfloat16()]).breach(FOUR_ATOMICS) is None


def test_four_atomics_cost_0_0025_against_bf16_and_too_near_the_bound_against_float64():
    inputs = operands(64, 256, 512)
    exact = references.fp8_gemm(*inputs)
    atomics = sum(part.bfloat16() for part in parts(*inputs))
    assert compare([atomics], [exact.bfloat16()]).relative_error == pytest.approx(0.00247, rel=0.04)
    assert compare([atomics], [exact]).relative_error == pytest.approx(0.00286, rel=0.04)


def test_the_loosest_bounds_refuse_a_scale_that_is_off_by_half_a_percent():
    activations, weight = operands(8, 256, 512)
    wrong = references.fp8_gemm(activations, replace(weight, scales=weight.scales * 1.005))
    assert compare([wrong], [references.fp8_gemm(activations, weight)]).breach(FOUR_ATOMICS)


def test_sizes_that_are_not_whole_blocks_are_named():
    with pytest.raises(ValueError, match="100 x 128 is not made of whole 128 x 128 blocks"):
        fp8.quantize_weight(torch.randn(100, 128))
    weight = fp8.quantize_weight(torch.randn(128, 256))
    with pytest.raises(ValueError, match="scales do not fit a 128 x 256 matrix"):
        replace(weight, scales=weight.scales.T)
