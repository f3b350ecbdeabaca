import pytest
import torch
from scale import scale

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("columns", [1, 128, 1000])
def test_each_row_is_scaled(columns):
    matrix = torch.randn(8, columns, device="cuda")
    factors = torch.randn(8, device="cuda")
    torch.testing.assert_close(scale(matrix, factors), matrix * factors[:, None])
