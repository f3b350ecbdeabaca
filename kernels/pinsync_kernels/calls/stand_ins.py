"""What takes the place of the parts of a server that a replay does not have."""

import inspect
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import torch

from pinsync_kernels.harness.blame import Inconclusive


class Absent(ModuleType):
    """A module that is not installed, or anything in it. Only an import may make use of it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []
        self.__spec__ = ModuleSpec(name, None, is_package=True)

    def __getattr__(self, name: str) -> "Absent":
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return Absent(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not _is_importing():
            self._refuse()
        is_decorating = len(args) == 1 and not kwargs and callable(args[0])
        return args[0] if is_decorating else self

    def __bool__(self) -> bool:
        self._refuse()

    def __mro_entries__(self, _bases: object) -> tuple[type, ...]:
        return ()

    def __getitem__(self, _item: object) -> "Absent":
        return self()  # type: ignore[no-any-return]

    __or__ = __ror__ = __add__ = __radd__ = __getitem__

    def _refuse(self) -> NoReturn:
        raise Inconclusive(
            f"the call uses {self.__name__}, which is not installed or does not load here; "
            "name its package under `requires` in [probes.calls]"
        )


def _is_importing() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None


class _Capability(NamedTuple):
    major: int
    minor: int

    def to_int(self) -> int:
        return 10 * self.major + self.minor


class _Platform:
    """vLLM's `current_platform`, which asks NVML and loads the server's extensions."""

    device_type = device_name = "cuda"
    dispatch_key = "CUDA"

    def get_device_capability(self, device_id: int = 0) -> _Capability:
        return _Capability(*torch.cuda.get_device_capability())

    def has_device_capability(self, capability: int | tuple[int, int], device_id: int = 0) -> bool:
        own = self.get_device_capability()
        return own >= capability if isinstance(capability, tuple) else own.to_int() >= capability

    def is_device_capability(self, capability: int | tuple[int, int], device_id: int = 0) -> bool:
        own = self.get_device_capability()
        return capability in (own, own.to_int())

    def is_device_capability_family(self, capability: int, device_id: int = 0) -> bool:
        return self.get_device_capability().major == capability // 10

    def is_arch_support_pdl(self) -> bool:
        return self.has_device_capability(90)

    def fp8_dtype(self) -> torch.dtype:
        return torch.float8_e4m3fn

    def __getattr__(self, name: str) -> Any:
        if name.removeprefix("is_") in ("cuda", "cuda_alike", "cpu", "rocm", "tpu", "xpu"):
            return lambda: "cuda" in name
        return getattr(Absent("vllm.platforms.current_platform"), name)


def answer_for_servers() -> None:
    """Servers ask about the GPU through their own layers. These answer as torch does."""
    platforms = sys.modules["vllm.platforms"] = Absent("vllm.platforms")
    vars(platforms)["current_platform"] = _Platform()
    # It asks whether this is a build for CPUs. With no answer, it would do without Triton.
    vars(platforms)["vllm_version_matches_substr"] = lambda _substring: False


# Module -> what replaces its functions, once it is imported.
REPLACED = {
    "vllm.utils.torch_utils": {"current_stream": lambda: torch.cuda.current_stream()},
}
