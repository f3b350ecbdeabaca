"""The wheels of NVIDIA's CUDA compiler, which do not pin each other and must be of one series."""

from collections.abc import Iterator

from pinsync.doctor.environment import Environment, Package
from pinsync.doctor.repairs import Repairs
from pinsync.model.findings import Finding
from pinsync.model.members import cuda_compiler, needs_nvcc

_NVCC, _RUNTIME = "nvidia-cuda-nvcc", "nvidia-cuda-runtime"
CUDA_COMPILER_WHEELS = tuple(sorted(cuda_compiler().wheels))
# From ptxas beside a newer nvvm, and from the headers of another runtime.
_SYMPTOMS = ("Unsupported .version", "CUDA compiler and CUDA toolkit headers are incompatible")


def audit_cuda_compiler(environment: Environment, repairs: Repairs) -> Iterator[Finding]:
    packages = environment.packages
    wheels = [packages[name] for name in CUDA_COMPILER_WHEELS if name in packages]
    if _NVCC not in packages or len(set(map(_series, wheels))) == 1:
        return
    # torch pins the runtime, so the others are the ones to move.
    series = _series(packages.get(_RUNTIME, packages[_NVCC]))
    pins = (f"{wheel.name}=={series}.*" for wheel in wheels if _series(wheel) != series)
    sighting = next(filter(None, map(environment.sighting, _SYMPTOMS)), None)
    yield Finding(
        "mixed-cuda-compiler",
        # Other libraries may never start nvcc, or use a toolkit of the machine's.
        "error" if sighting or needs_nvcc(packages) else "warning",
        sighting or packages[_NVCC].origin.location,
        f"the CUDA compiler's wheels are out of step: {', '.join(map(str, wheels))}",
        repairs.install(*pins),
        notes=("what builds with this nvcc, as TileLang and FlashInfer can, then fails",),
    )


def _series(wheel: Package) -> str:
    return f"{wheel.version.major}.{wheel.version.minor}"
