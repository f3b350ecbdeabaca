"""Host code that expects a GPU gets as far as its kernels."""

import copy
import importlib
import subprocess
import sys
import threading
from contextlib import nullcontext

import pytest
import torch
from torch._subclasses.fake_tensor import is_fake

from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.events import LeftOut, Steered
from pinsync_kernels.simulated_gpu import simulate
from pinsync_kernels.targets import TARGETS, as_product


@pytest.fixture(autouse=True)
def book():
    return ledger.open_ledger(TARGETS["sm_100"])


def gpu(product=""):
    return simulate(as_product(TARGETS["sm_100"], product))


def through_a_view(device):
    offsets = torch.empty(4, dtype=torch.int32, device=device)
    offsets[0] = 0
    offsets[1:] = torch.tensor([3, 1, 4]).to(device).cumsum(0)
    return offsets.tolist(), int(offsets[-1])


def at_random(device):
    torch.manual_seed(1)
    mask = torch.rand(50, device=device) < 0.5
    return torch.nonzero(mask).flatten().tolist(), torch.ones(50, 4096, device=device)[mask].shape


def in_place(device):
    table = torch.arange(12, device=device).reshape(3, 4)
    table.t()[1].mul_(10)
    table[torch.tensor([2], device=device)] = 7
    return table.tolist(), table.unique().numel(), torch.equal(table[0], table[1])


def repeated(device):
    counts = torch.full((3,), 2, device=device)
    return torch.arange(3, device=device).repeat_interleave(counts).cpu().numpy().tolist()


def from_a_number(device):
    length = torch.tensor(7, device=device)
    return (length + 1).item(), length.to(torch.float32).reshape(1).contiguous().tolist()


def rearranged(device):
    table = torch.arange(24.0, device=device).view(2, 3, 4)
    left, right = table.permute(2, 0, 1).unbind()[1].chunk(2, 1)
    out = torch.empty(0, device=device)
    torch.cat([right, left.flip(0)], 1, out=out)
    twin = copy.deepcopy(out).add_(1).view(torch.int32).view(torch.float32)
    return out.tolist(), twin.tolist(), twin.topk(2).indices.tolist(), table[table > 20].tolist()


def trained(device):
    with torch.inference_mode(False):
        weight = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=device, requires_grad=True)
        bias = torch.ones(2, device=device, dtype=torch.float64, requires_grad=True)
        hidden = weight @ weight + bias
        hidden.retain_grad()
        (hidden * hidden + hidden).sum().backward()
        return [each.grad.tolist() for each in (weight, bias, hidden)], bias.grad.dtype


@pytest.mark.parametrize(
    "setting", [nullcontext, torch.inference_mode, lambda: torch.device("cuda")]
)
@pytest.mark.parametrize(
    "work", [through_a_view, at_random, in_place, repeated, from_a_number, rearranged, trained]
)
def test_small_tensors_have_the_values_that_a_cpu_gives(work, setting, book):
    expected = work("cpu")
    with gpu(), setting():
        assert work("cuda") == expected
    assert not book.lines_with_guesses


def test_a_large_tensor_takes_no_memory_and_reads_as_a_plausible_guess(book):
    with gpu():
        assert 1 < torch.randn(1 << 20, 1 << 20, device="cuda").abs().max().item() < 6
        experts = torch.randint(3, 9, (1 << 24,), device="cuda")[:500].tolist()
        assert set(experts) == set(range(3, 9))
        assert torch.full((1 << 24,), 2.5, device="cuda").mul(2).mean().item() == 5
    assert book.lines_with_guesses


def test_code_cannot_tell_its_tensors_from_a_gpus():
    with gpu():
        tensor = torch.ones(3, 5, device="cuda").t()
        assert type(tensor) is torch.Tensor
        assert not is_fake(tensor)
        assert (str(tensor.device), tensor.stride()) == ("cuda:0", (1, 5))
        assert tensor.__dlpack_device__() == (2, 0)
        assert tensor.to("cuda") is tensor.to(0) is tensor.to(torch.device(0)) is tensor
        assert torch.nn.Linear(2, 2, device=torch.cuda.current_device()).to(0).weight.is_cuda
        assert tensor.data_ptr() % 512 == 0
        assert tensor[1:].data_ptr() == tensor.data_ptr() + 4
    assert not torch.cuda.is_available()


def test_after_a_launch_outputs_are_guesses_and_lengths_are_not(book):
    with gpu():
        lengths = torch.tensor([3, 5], device="cuda")
        counter = torch.zeros(1, dtype=torch.int32, device="cuda")
        book.launch_count += 1
        assert int(lengths.max()) == 5
        assert not book.has_guessed_size
        tiles = int(counter)
    assert (tiles, book.has_guessed_size) == (0, True)
    (steered,) = (event for event in book.events() if isinstance(event, Steered))
    assert "test_simulated_gpu.py:" in steered.place


@pytest.mark.parametrize(("product", "count"), [("", 148), ("gb200", 152), ("h100", 148)])
def test_the_product_decides_the_multiprocessors(product, count):
    with gpu(product):
        assert torch.cuda.get_device_properties("cuda").multi_processor_count == count
        assert ("GB200" in torch.cuda.get_device_name()) == (product == "gb200")


def test_streams_graphs_and_threads_behave():
    seen = []
    with gpu():
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side):
            seen.append(torch.cuda.is_current_stream_capturing())
            seen.append(torch._C._cuda_getCurrentRawStream(0) == side.cuda_stream != 0)
        graph.replay()
        seen.append(torch.accelerator.current_stream() == torch.cuda.default_stream())
        seen.append(
            isinstance(torch.Stream(), torch.cuda.Stream) and isinstance(side, torch.Stream)
        )
        generator = torch.Generator("cuda").manual_seed(1)
        work = lambda: seen.append(torch.rand(2, device="cuda", generator=generator).is_cuda)  # noqa: E731
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    assert seen == [True] * 5


def test_torch_compile_and_cuda_cpp_are_said_to_be_left_out(book):
    library = torch.library.Library("pinsync_native", "FRAGMENT")
    library.define("scale(Tensor(a!) x) -> ()")
    with gpu():
        torch.ops.pinsync_native.scale(torch.compile(lambda x: x + 1)(torch.ones(1, device="cuda")))
    said = [event.what for event in book.events() if isinstance(event, LeftOut)]
    assert [each.partition(",")[0] for each in said] == ["torch.compile", "pinsync_native::scale"]


def test_an_output_agrees_with_its_reference_and_a_scale_keeps_its_value(book):
    with gpu():
        output, scale = torch.empty(8, device="cuda"), torch.tensor(2.0, device="cuda")
        book.launch_count += 1
        assert torch.equal(output, torch.arange(8.0, device="cuda"))
        assert not torch.equal(scale, torch.tensor(1.0, device="cuda"))


def test_another_python_is_said_to_be_left_out_and_a_tool_is_not(book):
    with gpu():
        subprocess.run(["true"], check=True)
        assert not book.events()
        subprocess.run([sys.executable, "-S", "-c", ""], check=True)
    assert book.events() == [LeftOut("another Python process, whose kernels were not seen")]


def test_the_profiler_and_an_operator_that_only_a_gpu_has_stop_nothing():
    with gpu(), torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        half, total = torch.ones(2, 2, device="cuda").half(), torch.zeros(2, 2, device="cuda")
        assert torch.addmm(total, half, half, out_dtype=torch.float32, out=total) is total


def test_a_torch_with_no_idle_guard_gets_the_cpus(monkeypatch):
    monkeypatch.delattr(torch._C, "_ensureCUDADeviceGuardSet")
    with gpu():
        assert torch.arange(4).to("cuda")[1:].cuda().is_cuda


def test_the_real_body_of_a_custom_op_runs():
    bodies = []

    @torch.library.custom_op("pinsync_test::modern", mutates_args=())
    def modern(x: torch.Tensor) -> torch.Tensor:
        bodies.append("modern")
        return torch.ops.pinsync_test.classic(x)

    library = torch.library.Library("pinsync_test", "FRAGMENT")
    library.define("classic(Tensor x) -> Tensor")
    library.impl("classic", lambda x: bodies.append("classic") or x + 1, "CUDA")
    modern.register_fake(torch.empty_like)
    with gpu():
        assert modern(torch.ones(2, device="cuda")).tolist() == [2, 2]
    assert bodies == ["modern", "classic"]


def test_a_backward_that_is_written_in_python_runs():
    gradients = []

    class Halves(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x[:2].half(), x[2:].clone()

        @staticmethod
        def backward(ctx, *given):
            gradients.append([(len(each), each.dtype, each.device.type) for each in given])
            return ctx.saved_tensors[0]

    with gpu():
        layer = torch.nn.Linear(3, 5).cuda()
        x = torch.ones(3).cuda().requires_grad_()
        Halves.apply(layer(x))[0].sum().backward()
        assert layer.weight.grad.shape == (5, 3)
        assert torch.autograd.grad(Halves.apply(x * 2)[1].sum(), x)[0].shape == (3,)
    assert gradients[0] == [(2, torch.half, "cuda"), (3, torch.float, "cuda")]
    assert len(gradients) == 2


def test_a_package_that_needs_cuda_imports_and_fails_only_when_called(tmp_path, monkeypatch):
    sources = {"needs_cuda": "libcudart.so.13: cannot open shared object file", "broken": "oops"}
    for name, error in sources.items():
        (tmp_path / f"{name}.py").write_text(f"raise ImportError({error!r})")
    monkeypatch.syspath_prepend(tmp_path)
    with gpu():
        resample = importlib.import_module("needs_cuda.functional").resample
        with pytest.raises(Inconclusive, match=r"needs_cuda\.functional\.resample needs native"):
            resample()
        with pytest.raises(ImportError, match="oops"):
            importlib.import_module("broken")
    del sys.modules["needs_cuda"], sys.modules["needs_cuda.functional"]


def test_a_suite_that_forbids_allocations_does_not_see_the_simulation_s(monkeypatch):
    def forbidden(*_args, **_kwargs):
        raise AssertionError("the hot path allocated")

    with gpu():
        small, large = torch.ones(4, device="cuda"), torch.ones(1 << 20, device="cuda")
        with monkeypatch.context() as patch:
            for name in ("empty", "empty_like", "empty_strided", "zeros", "ones", "tensor"):
                patch.setattr(torch, name, forbidden)
            doubled, summed = (small * 2).cpu(), large.cos().sum()
        assert (doubled.tolist(), summed.shape) == ([2.0] * 4, ())


def test_code_that_names_no_kind_of_device_finds_the_gpu():
    assert torch.get_device_module() is torch.cpu
    with gpu():
        assert torch.get_device_module().current_stream().device == torch.device("cuda", 0)
    assert torch.get_device_module() is torch.cpu


def test_a_file_is_loaded_onto_the_gpu(tmp_path):
    torch.save(torch.arange(3), tmp_path / "lengths.pt")
    with gpu():
        loaded = torch.load(tmp_path / "lengths.pt", map_location="cuda")
        assert (loaded.is_cuda, loaded.tolist()) == (True, [0, 1, 2])


def test_a_stream_s_context_and_a_memory_pool():
    with gpu():
        context = torch.cuda.stream(torch.cuda.Stream())
        with context, torch.cuda.use_mem_pool(torch.cuda.MemPool()):
            assert torch.cuda.current_stream() == context.stream
        assert torch.cuda.current_stream() == torch.cuda.default_stream()


def test_flex_attention_is_a_reference_like_any_other():
    inputs = [torch.randn(1, 2, 16, 8) for _ in range(3)]
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
    with gpu():
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        query, key, value = (each.cuda().requires_grad_() for each in inputs)
        mask = create_block_mask(lambda _b, _h, row, column: row >= column, 1, 1, 16, 16, "cuda")
        out = flex_attention(query, key, value, block_mask=mask)
        out.sum().backward()
        assert query.grad.shape == query.shape
        found = torch.tensor(out.tolist())
    torch.testing.assert_close(found, expected)


def test_a_rehearsal_does_without_torch_s_tracer():
    program = """
import sys, torch
from pinsync_kernels.simulated_gpu import simulate
from pinsync_kernels.targets import TARGETS
with simulate(TARGETS["sm_90"]):
    large = torch.randn(512, 512, device="cuda", requires_grad=True)
    (large * large).softmax(-1).sum().backward()
    assert large.grad.shape == large.shape
sys.exit("torch._dynamo" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
