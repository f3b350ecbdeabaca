import pytest

from pinsync_kernels.harness.cubin import read_cubin
from tests.kernels.fake_compiler import cubin


@pytest.mark.parametrize(("sm", "abi"), [(90, 7), (90, 8), (100, 8), (103, 8), (120, 8)])
def test_the_target_is_read_in_both_flag_layouts(sm, abi):
    assert read_cubin(cubin(sm, abi=abi)).sm == sm


def test_thor_has_one_number_in_both_cuda_flavours():
    assert read_cubin(cubin(101)).sm == read_cubin(cubin(110)).sm == 110


def test_figures_are_those_of_the_neediest_function():
    data = cubin(functions=[(168, 0), (40, 112)])
    cubin_read = read_cubin(data)
    assert (cubin_read.code_bytes, cubin_read.registers, cubin_read.stack_bytes) == (16, 168, 112)


def test_the_digest_follows_the_instructions_and_nothing_else():
    digest = read_cubin(cubin()).digest
    assert read_cubin(cubin(functions=[(40, 8)])).digest == digest
    assert read_cubin(cubin(code=b"\2" * 16)).digest != digest


@pytest.mark.parametrize(
    ("sm", "section", "static"), [(86, 2048, 2048), (90, 2048, 1024), (90, 0, 0)]
)
def test_cudas_reserve_is_no_part_of_a_kernels_shared_memory(sm, section, static):
    assert read_cubin(cubin(sm, shared=section)).kernel("kernel").static_shared_bytes == static


def test_a_kernel_has_its_own_figures_its_block_and_its_kind_of_build():
    data = cubin(100, [(40, 8), (168, 112)], block=(64, 2, 1), note=b"-O 3 -arch sm_100f ")
    (kernel,) = read_cubin(data).kernels
    assert (kernel.registers, kernel.stack_bytes) == (40, 8)
    assert (kernel.required_block, kernel.suffix) == ((64, 2, 1), "f")


def test_other_output_is_refused():
    with pytest.raises(ValueError, match="not a cubin"):
        read_cubin(b".version 8.8\n.target sm_90a\n")
