import torch
from scale import scale

from pinsync_kernels.api import Trial


def scale_rows():
    matrix = torch.randn(64, 1000, device="cuda")
    factors = torch.randn(64, device="cuda")
    return Trial(
        launch=lambda: scale(matrix, factors),
        reference=lambda: matrix.double() * factors[:, None],
    )
