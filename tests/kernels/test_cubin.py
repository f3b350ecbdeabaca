import pytest

from pinsync_kernels.harness.cubin import Cubin, read_cubin
from tests.kernels.fake_compiler import cubin


@pytest.mark.parametrize(("sm", "abi"), [(90, 7), (90, 8), (100, 8), (103, 8), (120, 8)])
def test_the_target_is_read_in_both_flag_layouts(sm, abi):
    assert read_cubin(cubin(sm, abi=abi)).sm == sm


def test_figures_are_those_of_the_neediest_function():
    data = cubin(functions=[(168, 0), (40, 112)])
    assert read_cubin(data) == Cubin(sm=90, code_bytes=16, registers=168, spill_bytes=112)


def test_other_output_is_refused():
    with pytest.raises(ValueError, match="not a cubin"):
        read_cubin(b".version 8.8\n.target sm_90a\n")
