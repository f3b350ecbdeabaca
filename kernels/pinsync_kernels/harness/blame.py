"""Decides whose fault an exception is. Only the packages' own faults are `failed`."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType

from pinsync_kernels.api import Unsupported
from pinsync_kernels.harness.events import Failed
from pinsync_kernels.harness.messages import Explained, describe, gist, without_local_paths
from pinsync_kernels.harness.refusal import outcome_of_refusal
from pinsync_kernels.harness.source import module_of
from pinsync_kernels.outcome import Outcome, Stage
from pinsync_kernels.targets import Target

# The packages on trial. The worker adds the stack's other members.
PACKAGES = {"cutlass", "quack", "flash_attn", "tvm_ffi"}
# What they stand on. A verdict does not say which of these it had, so it cannot rest on them.
BASE = frozenset({"torch", "triton", "numpy", "cuda"})
OUR_MACHINERY = tuple(
    f"pinsync_kernels.{part}" for part in ("harness", "compilers", "simulated_gpu", "inputs")
)
PROBES = "pinsync_kernels.probes"
# Under this name an error carries its entry in the ledger.
_ENTRY = "_pinsync_failure"
# How the names of the functions start that only pass a call on to a compiler.
_PASSING_ON = ("attempt", "watched_")

MACHINE_TROUBLE = re.compile(
    r"out.of.memory|MemoryAllocation|bad_alloc|(cannot|can't) allocate memory|ALLOC_FAILED"
    r"|no space left|quota exceeded|too many open files|can't start new thread"
    r"|failed to map segment|GLIBC(XX)?_[\d.]+' not found"
    r"|Driver.?Dependency|DynamicLibNotFound|Function \"cu\w+\" not found"
    r"|libcuda\.so|NVIDIA driver|driver version|Insufficient.?Driver|Driver.?Mismatch"
    r"|(cudaError|CUDA_ERROR_)(No.?Device|Devices?.?Unavailable|NOT_INITIALIZED|Initialization"
    r"|System.?Not.?Ready|Unsupported.?Ptx|Call.?Requires.?Newer|Stub.?Library|ECC)"
    r"|no CUDA(-capable device| GPUs)|busy or unavailable|uncorrectable|initialization error"
    r"|re-initialize CUDA|not compiled with CUDA|not linked with support for cuda"
    # How the DSL reports being given tensors that are not on a GPU.
    r"|EnvStream",
    re.IGNORECASE,
)
DEVICE_FAULT = re.compile(r"CUDA [Ee]rror|CUDA_ERROR_[A-Z]|cudaError[A-Z]")

# Words an error, given a place for it in case that it has none of its own.
Explain = Callable[[BaseException, str], str]


class Inconclusive(Explained):
    """The case could not be judged."""


class WrongNumbers(Explained):
    """A kernel ran, and its outputs are wrong."""


def outcome_of(error: BaseException, stage: Stage, target: Target | None = None) -> Outcome:
    """`stage` is what was under way; the error may come from an import or a build within it."""
    if isinstance(error, Unsupported):
        return Outcome("unsupported", error=without_local_paths(str(error)))
    if refusal := target and outcome_of_refusal(error, target):
        return refusal
    if not isinstance(error, Inconclusive) and (failures := failures_behind(error)):
        return failures[0].outcome
    if trouble := outside_trouble(error):
        return _undecided(trouble)
    failed_at = _failed_stage(error, stage)
    return Outcome("failed", failed_at, describe(error)) if failed_at else _undecided(error)


def outcome_of_attempt(error: Exception, stage: Stage, target: Target, said: str) -> Outcome:
    """For an error that came out of a compiler, or out of the call of a compiled function."""
    if isinstance(error, Unsupported):
        return Outcome("unsupported", error=without_local_paths(str(error)))
    if refusal := outcome_of_refusal(error, target):
        return refusal
    if _needs_an_absent_member(error):
        return Outcome("failed", stage, said)
    if trouble := outside_trouble(error):
        return _undecided(trouble)
    # With no launch under way, something has asked for a GPU that is not there.
    wants_a_gpu = stage == "compile" and DEVICE_FAULT.search(gist(error))
    frames = [f for f in _frames(error) if not f.f_code.co_name.startswith(_PASSING_ON)]
    if wants_a_gpu or (frames and _is_beneath_the_stack(frames[-1])):
        return Outcome("inconclusive", error=said)
    return Outcome("failed", stage, said)


def attach(error: BaseException, failure: Failed) -> None:
    vars(error)[_ENTRY] = failure


def failures_behind(error: BaseException, *, through_handlers: bool = False) -> list[Failed]:
    """The ledger's entries for the error and its causes.

    `through_handlers` adds the errors that were being handled when it was raised.
    """
    causes = _causes(error, through_handlers)
    return [vars(cause)[_ENTRY] for cause in causes if _ENTRY in vars(cause)]


def outside_trouble(error: BaseException) -> BaseException | None:
    """The cause that is the machine's or the installation's fault, if there is one."""
    return next(filter(_is_outside_trouble, _causes(error)), None)


def _undecided(error: BaseException) -> Outcome:
    return Outcome("inconclusive", error=describe(error))


def _causes(error: BaseException | None, through_handlers: bool = False) -> Iterator[BaseException]:
    seen = set()
    while isinstance(error, BaseException) and id(error) not in seen:
        seen.add(id(error))
        yield error
        handled = error.__context__ if through_handlers else None
        error = error.__cause__ or getattr(error, "cause", None) or handled


def _needs_an_absent_member(error: BaseException) -> bool:
    """A probe has what its repository installs, so the repository's users lack it too."""
    return any(
        isinstance(cause, ModuleNotFoundError) and cause.name in PACKAGES
        for cause in _causes(error, through_handlers=True)
    )


def _is_outside_trouble(error: BaseException) -> bool:
    if isinstance(error, Inconclusive | MemoryError | KeyboardInterrupt):
        return True
    if isinstance(error, OSError) and error.errno is not None:
        return True
    if MACHINE_TROUBLE.search(f"{type(error).__name__}: {gist(error)}"):
        return True
    if isinstance(error, ModuleNotFoundError) and "." not in (error.name or "."):
        # A whole package is absent, which is a fault of the installation.
        return True
    return _top(_lacking_module(error)) in BASE - PACKAGES


def _failed_stage(error: BaseException, stage: Stage) -> Stage | None:
    """Where the packages failed, or None if nothing shows that they did."""
    if isinstance(error, WrongNumbers):
        return "numerics"
    if DEVICE_FAULT.search(gist(error)):
        # With no launch under way, something has asked for a GPU that is not there.
        return "launch" if stage == "launch" else None
    frames = _frames(error)
    if not frames or _is_beneath_the_stack(frames[-1]):
        return None
    if any(frame.f_code.co_name == "<module>" and _is_on_trial(frame) for frame in frames):
        return "import"
    return _host_code_stage(error, frames, stage)


def _is_beneath_the_stack(frame: FrameType) -> bool:
    module = module_of(frame)
    return _top(module) in BASE - PACKAGES or module.startswith(OUR_MACHINERY)


def _host_code_stage(error: BaseException, frames: list[FrameType], stage: Stage) -> Stage | None:
    """Outside the compiler, only a name or a signature that has moved counts against a package.

    Any other error there is a library refusing the arguments that it was given.
    """
    if isinstance(error, TypeError):
        # A wrong call through a decorator is raised in the decorator, yet is the caller's.
        callers = [frame for frame in frames if not frame.f_code.co_flags & inspect.CO_VARKEYWORDS]
        return stage if callers and _is_on_trial(callers[-1]) else None
    if module_of(frames[-1]).startswith(PROBES):
        return None
    if _top(_lacking_module(error)) in PACKAGES:
        return "import"
    if isinstance(error, ImportError | NameError) and _is_on_trial(frames[-1]):
        return stage
    return None


def _frames(error: BaseException) -> list[FrameType]:
    """Outermost first, without the standard library's."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return [frame for frame in frames if _top(module_of(frame)) not in sys.stdlib_module_names]


def _lacking_module(error: BaseException) -> str:
    """The module that was missing, or that lacked a name."""
    if isinstance(error, ImportError):
        return error.name or ""
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return error.obj.__name__
    return ""


def _is_on_trial(frame: FrameType) -> bool:
    return _top(module_of(frame)) in PACKAGES


def _top(module: str) -> str:
    return module.partition(".")[0]
