import pytest
import torch

from pinsync_kernels.api import Context, Unsupported
from pinsync_kernels.harness import numerics
from pinsync_kernels.probes import built_in, fa4, quack, references
from pinsync_kernels.probes.refusals import unsupported_if_refused
from pinsync_kernels.targets import TARGETS


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_probes_are_listed_without_their_libraries():
    probes = built_in()
    assert [probe.name for probe in probes] == ["import", "canary", "quack", "bundled", "fa4"]
    for probe in probes:
        assert len({case.name for case in probe.cases}) == len(probe.cases) > 0


def test_flash_attention_2_is_not_taken_for_fa4(tmp_path, monkeypatch):
    (tmp_path / "flash_attn").mkdir()
    (tmp_path / "flash_attn" / "__init__.py").write_text("raise RuntimeError")
    monkeypatch.syspath_prepend(tmp_path)
    for case in fa4.PROBE.cases:
        with pytest.raises(Unsupported, match="not installed"):
            case.build(Context(TARGETS["sm_90"], launches=False))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("SplitKV not supported on SM 9.0", Unsupported),
        ("SM9 forward does not support SM100-only options: num_splits=4 (needs 1)", Unsupported),
        ("SM120 forward does not support paged KV or block sparsity", Unsupported),
        ("SplitKV is not supported for hdim >= 192", ValueError),
    ],
)
def test_only_a_refusal_of_the_target_is_unsupported(message, expected):
    with pytest.raises(expected), unsupported_if_refused(fa4.REFUSALS):
        raise ValueError(message)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradients_agree_with_torch(causal):
    q, k, v = (random(2, 9, heads, 8).requires_grad_() for heads in (4, 2, 2))
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(x.transpose(1, 2) for x in (q, k, v)), is_causal=causal, enable_gqa=True
    ).transpose(1, 2)
    torch.testing.assert_close(references.attention(q, k, v, causal), expected)
    upstream = random(2, 9, 4, 8)
    torch.testing.assert_close(
        references.attention_gradients(q, k, v, upstream, causal),
        torch.autograd.grad(expected, (q, k, v), upstream),
    )


def test_a_decoding_query_sees_every_key():
    q, k, v = random(1, 2, 8), random(7, 2, 8), random(7, 2, 8)
    assert torch.equal(references.attention(q, k, v, True), references.attention(q, k, v, False))


@pytest.mark.parametrize(
    ("dtype", "bounds"), [("bfloat16", fa4.FORWARD), ("float8_e4m3fn", fa4.FORWARD_FP8)]
)
def test_bounds_admit_the_roundings_that_they_name_and_no_dropped_key(dtype, bounds):
    dtype = getattr(torch, dtype)
    q, k, v = (random(fa4.LENGTH, 128).to(dtype).double() for _ in range(3))
    scores = q @ k.T / 128**0.5
    weights = (scores - scores.amax(1, keepdim=True)).exp()
    expected = references.attention(q[:, None], k[:, None], v[:, None], False)[:, 0]

    def breach(keys):
        rounded = weights[:, :keys].to(dtype).double()
        output = rounded @ v[:keys] / weights[:, :keys].sum(1, keepdim=True)
        return numerics.compare([output.bfloat16()], [expected]).breach(bounds)

    assert breach(fa4.LENGTH) is None
    assert breach(fa4.LENGTH - 1)


def test_fp4_is_unpacked_low_half_first_and_scaled_by_block():
    packed = torch.tensor([[0x71, 0x2F]], dtype=torch.uint8)
    scales = torch.tensor([[128, 126]], dtype=torch.uint8).view(torch.float8_e8m0fnu)
    assert references.dequantize(packed, scales).tolist() == [[1, 12, -3, 0.5]]


def test_each_scale_lands_where_the_tensor_cores_read_it():
    scales = torch.randint(0, 256, (256, 8), dtype=torch.uint8)
    tiles = quack.tile_scales(scales)
    row, column = torch.meshgrid(torch.arange(256), torch.arange(8), indexing="ij")
    placed = tiles[0, row // 128, column // 4, row % 32, row % 128 // 32, column % 4]
    assert torch.equal(placed, scales)
    assert tiles.stride()[-3:] == (16, 4, 1)
