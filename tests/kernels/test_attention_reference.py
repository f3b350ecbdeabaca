import itertools

import pytest

torch = pytest.importorskip("torch")

from pinsync_kernels.bundled import references  # noqa: E402


def inputs(queries, keys):
    torch.manual_seed(0)
    return torch.randn(2, queries, 6, 8), torch.randn(2, keys, 2, 8), torch.randn(2, keys, 2, 8)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("extent", [0, 3, 20])
@pytest.mark.parametrize(("queries", "keys"), [(7, 7), (1, 9), (4, 9)])
def test_it_agrees_with_torchs_attention_under_a_mask_built_one_score_at_a_time(
    queries, keys, extent, causal
):
    q, k, v = inputs(queries, keys)
    bias = torch.randn(6, extent) if extent else None
    mask = torch.zeros(6, queries, keys)
    for query, key in itertools.product(range(queries), range(keys)):
        behind = query + keys - queries - key
        if causal and behind < 0:
            mask[:, query, key] = -torch.inf
        elif abs(behind) < extent:
            mask[:, query, key] = bias[:, abs(behind)]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(each.double().transpose(1, 2) for each in (q, k, v)), mask.double(), enable_gqa=True
    )
    out = references.attention(q, k, v, causal=causal, bias=bias)
    assert torch.allclose(out, expected.transpose(1, 2))


def test_a_query_that_sees_no_key_gives_zeros():
    q, k, v = inputs(queries=3, keys=1)
    out = references.attention(q, k, v, causal=True)
    assert not out[:, :2].any()
    assert torch.equal(out[:, 2], v[:, 0].double().repeat_interleave(3, 1))
