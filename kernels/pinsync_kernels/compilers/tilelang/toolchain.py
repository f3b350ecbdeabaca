"""nvcc from the candidate's wheels, and the machine's host compiler, which nvcc needs."""

import ctypes
import functools
import importlib.metadata
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pinsync_kernels.harness import patches
from pinsync_kernels.harness.blame import Inconclusive

_NVCC = "nvidia-cuda-nvcc"
_EMPTY_KERNEL = "#include <cuda/std/cstdint>\n__global__ void empty() {}\n"
_COMPLAINT = re.compile(r"(?i)\b(error|fatal)\b")
_MISSING_HEADER = re.compile(r"fatal error: (cu(rand|blas|fft|dnn)\w*\.h|nv\w+\.h): No such file")
# TileLang's error has the kernel's whole source before this, and the command after the output.
_OUTPUT = re.compile(r"Compilation error:\n(.*?)(\nCommand: |\Z)", re.DOTALL)


def use_the_wheels() -> None:
    """Not through CUDA_HOME, which would also move the builds of torch and other libraries."""
    # With no home at all, TileLang would fail in its own words before `require` is asked.
    home = str(_home() or Path("/nonexistent"))
    settings = sys.modules["tilelang.env"]
    for owner in filter(None, (settings, getattr(settings, "env", None))):
        vars(owner)["CUDA_HOME"] = home


def require() -> None:
    if _home() is None:
        raise Inconclusive(f"TileLang builds with nvcc, and the wheel {_NVCC} is not installed")
    if patches.find("tilelang.contrib.nvcc:find_cuda_path")() != str(_home()):
        raise Inconclusive("this release of TileLang finds nvcc in another way; upgrade pinsync")
    if not (shutil.which("gcc") and shutil.which("g++")):
        raise Inconclusive("TileLang needs a host compiler, and this machine has none: install g++")


def require_driver() -> None:
    """On a GPU. An older driver would refuse the cubin, which is no fault of the kernel."""
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    needed = int(importlib.metadata.version(_NVCC).partition(".")[0])
    if version.value // 1000 < needed:
        raise Inconclusive(
            f"TileLang's kernels are built by CUDA {needed}: update the NVIDIA driver"
        )


def rule_out_the_machine(error: Exception) -> None:
    """After nvcc has failed. Raises `Inconclusive` where the kernel is not to blame."""
    if header := _MISSING_HEADER.search(str(error)):
        raise Inconclusive(
            f"the kernel includes {header[1]}: add its wheel to the probe's `requires`"
        ) from None
    if trouble := _trouble_with_any_kernel():
        raise Inconclusive(f"nvcc cannot build even an empty kernel here: {trouble}") from None


def complaint_in(error: BaseException) -> str | None:
    """What nvcc said first, if the error is nvcc's."""
    output = _OUTPUT.search(str(error))
    return _first_complaint(output[1]) if output else None


def _first_complaint(output: str) -> str:
    line = next(filter(_COMPLAINT.search, output.splitlines()), output)
    # The generated source lies in a temporary folder, and its lines mean nothing to the user.
    line = re.sub(r"\S*/tvm_kernels[^\s:]*(, line \d+)?[:;]? ?|/\S+/", "", line)
    return " ".join(line.split())[:400]


@functools.cache
def _home() -> Path | None:
    try:
        files = importlib.metadata.files(_NVCC) or []
    except importlib.metadata.PackageNotFoundError:
        return None
    return next((Path(file.locate()).parents[1] for file in files if file.name == "nvcc"), None)


@functools.cache
def _trouble_with_any_kernel() -> str | None:
    """Such as a host compiler that is too new for this nvcc."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.cu").write_text(_EMPTY_KERNEL)
        command = [f"{_home()}/bin/nvcc", "-std=c++17", "--cubin", "empty.cu"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return _first_complaint(done.stderr + done.stdout) if done.returncode else None
