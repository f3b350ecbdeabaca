"""A GPU that is not there, for rehearsals. Every private name of torch is in this package.

Its tensors are ordinary `torch.Tensor`s on "cuda", whose memory is the host's. A run on a real GPU
never imports it.
"""

import contextlib
from collections.abc import Iterator

from pinsync_kernels.harness import patches
from pinsync_kernels.simulated_gpu import (
    autograd,
    device,
    dlpack,
    driver,
    graphs,
    native_code,
    operators,
    other_programs,
    streams,
    tensors,
    tracer,
)
from pinsync_kernels.targets import Target

# Those that are used without being replaced.
_PRIVATE_NAMES = (
    "torch._C:_construct_storage_from_data_pointer",
    "torch._C:_dispatch_has_kernel_for_dispatch_key",
    "torch._C:_from_dlpack",
    "torch._C:_set_only_lift_cpu_tensors",
    "torch._C:_to_dlpack",
    "torch:ops.aten.as_strided.default._op_dk",
    "torch._tensor_str:_str",
    "torch.autograd.variable:Variable._execution_engine",
    "torch.cuda:_lazy_init",
    "torch.library:Library._register_fake",
    "torch.library:_impls",
)


@contextlib.contextmanager
def simulate(target: Target, cuda: str = "cu13") -> Iterator[None]:
    """Inside, torch and CUDA's bindings seem to have one GPU of the target's kind."""
    for name in _PRIVATE_NAMES:
        patches.find(name)
    with contextlib.ExitStack() as undo:
        tracer.install(undo)
        device.install(undo, target, cuda)
        driver.install(undo, target)
        for part in (streams, graphs, dlpack, tensors, autograd, native_code, other_programs):
            part.install(undo)
        operators.install(undo)
        yield
