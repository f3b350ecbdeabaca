"""The two packages that must move together, and those that travel with them."""

from packaging.version import Version

DSL = "nvidia-cutlass-dsl"
QUACK = "quack-kernels"
FA4 = "flash-attn-4"
TVM_FFI = "apache-tvm-ffi"
TORCH = "torch"
TRITON = "triton"

# Where both are declared, both must be pinned exactly.
PAIR = (DSL, QUACK)

CUDA_FLAVOURS = ("cu12", "cu13")
# For a pair that comes with no manifest.
DEFAULT_CUDA = "cu13"
MACHINES = ("x86_64", "aarch64")

# Stands for QuACK where the DSL is installed without it.
ABSENT = Version("0")
