from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")

from pinsync_kernels.bundled import fp4, references  # noqa: E402

FORMATS = pytest.mark.parametrize("format", [fp4.MXFP4, fp4.NVFP4], ids=lambda each: each.name)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("format", "half"), [(fp4.MXFP4, 126), (fp4.NVFP4, 0x30)])
def test_codes_and_scales_mean_what_the_formats_say(format, half):
    codes = torch.arange(16, dtype=torch.uint8).repeat(1, 2)
    scales = torch.full((1, 32 // format.block), half, dtype=torch.uint8)
    values = fp4.Fp4Weight(format, codes, scales, tensor_scale=2.0).dequantize()
    assert values[0, :16].tolist() == [
        0,
        0.5,
        1,
        1.5,
        2,
        3,
        4,
        6,
        0,
        -0.5,
        -1,
        -1.5,
        -2,
        -3,
        -4,
        -6,
    ]


@FORMATS
def test_quantizing_picks_the_nearest_weight(format):
    matrix = torch.randn(8, 64) * torch.logspace(-1, 1, 8).unsqueeze(1)
    weight = fp4.quantize(matrix, format, tensor_scale=0.25)
    error = (weight.dequantize() - matrix).abs()
    assert (error.mean(1) < 0.15 * matrix.abs().mean(1)).all()
    for code in range(16):
        other = replace(weight, codes=torch.full_like(weight.codes, code))
        assert (error <= (other.dequantize() - matrix).abs()).all()


@FORMATS
def test_a_block_of_zeros_stays_zero(format):
    assert not fp4.quantize(torch.zeros(2, 64), format).dequantize().any()


@pytest.mark.parametrize(
    ("format", "shares"),
    [(fp4.MXFP4, [2880, 1472, 768, 512, 384]), (fp4.NVFP4, [2880, 1440, 736, 480, 384])],
)
def test_each_ranks_share_of_2880(format, shares):
    assert [fp4.padded_size(2880, ranks, format) / ranks for ranks in (1, 2, 4, 6, 8)] == shares


@FORMATS
@pytest.mark.parametrize("ranks", [1, 2, 4, 6, 8])
@pytest.mark.parametrize(("dim", "shape"), [(0, (2880, 64)), (1, (64, 2880))])
def test_shards_are_the_weight_and_then_zeros_and_each_can_be_packed(format, ranks, dim, shape):
    weight = fp4.quantize(torch.randn(shape), format)
    shards = fp4.shard(weight, ranks, dim)
    joined = torch.cat([shard.dequantize() for shard in shards], dim).transpose(0, dim)
    assert torch.equal(joined[:2880], weight.dequantize().transpose(0, dim))
    assert not joined[2880:].any()
    assert [fp4.pack(shard).words.numel() * 8 for shard in shards] == [
        joined.numel() / ranks
    ] * ranks


@pytest.mark.parametrize("shape", [(64, 1440), (1440, 64), (64, 736), (64, 480)])
def test_mxfp4_padded_to_the_single_unit_is_refused(shape):
    with pytest.raises(ValueError, match="misaligned: both sizes must be multiples of 64"):
        fp4.pack(fp4.quantize(torch.randn(shape), fp4.MXFP4))


@FORMATS
def test_each_lane_finds_its_tensor_core_operands_in_one_word(format):
    weight = fp4.quantize(torch.randn(64, 128), format)
    packed = fp4.pack(weight)
    for k in range(128):
        run, pair, lane, member = k // 32, k % 32 // 8, k % 8 // 2, k % 2
        codes = packed.words[:, 4 * run + lane] >> (16 * member + 4 * pair) & 15
        assert codes.tolist() == weight.codes[:, k].tolist()
    assert packed.scales.is_contiguous()
    assert torch.equal(packed.scales.T, weight.scales)


def test_sizes_that_make_no_sense_are_named():
    with pytest.raises(ValueError, match="48 columns are not whole MXFP4 blocks"):
        fp4.quantize(torch.randn(2, 48), fp4.MXFP4)
    with pytest.raises(ValueError, match="over 0 ranks"):
        fp4.padded_size(2880, 0, fp4.NVFP4)
    with pytest.raises(ValueError, match="scales do not fit a 64 x 64 weight"):
        replace(fp4.pack(fp4.quantize(torch.randn(64, 64), fp4.MXFP4)), format=fp4.NVFP4)


@FORMATS
def test_the_reference_multiplies_by_the_quantized_weight(format):
    matrix = torch.tensor([[6.0, -1.5] * 16, [0.5, 3.0] * 16])
    activations = torch.tensor([[1.0, 2.0] * 16], dtype=torch.bfloat16)
    assert references.w4a16_gemm(activations, fp4.quantize(matrix, format)).tolist() == [[48, 104]]
