"""Attaches the recorder to Python's imports and to the compilers. No error reaches the program."""

import contextlib
import functools
import inspect
import json
import os
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ...compilers.recording import Recordable
from ...harness.import_watcher import ImportWatcher
from .compilers import RECORDABLE
from .entry import keeping_arguments
from .sources import is_kernel_file
from .stack import describe_stack


def install(folder: str) -> None:
    recorder = _Recorder(Path(folder), Path(os.environ.get("PINSYNC_RECORD_ROOT", ".")))
    get_code = SourceFileLoader.get_code

    def get_code_keeping_arguments(loader: SourceFileLoader, name: str) -> CodeType | None:
        # A launcher takes torch's tensors, and most files of kernels have none.
        with contextlib.suppress(Exception):
            if is_kernel_file(loader.path) and b"torch" in (source := loader.get_data(loader.path)):
                return keeping_arguments(source, loader.path)
        return get_code(loader, name)

    SourceFileLoader.get_code = get_code_keeping_arguments  # type: ignore[method-assign,assignment]
    for compiler in RECORDABLE:
        listen = functools.partial(recorder.listen_to, compiler)
        sys.meta_path.insert(0, ImportWatcher(compiler.module, listen))


class _Recorder:
    """Each process appends to a file of its own in `folder`, so a kill loses nothing."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder = folder
        self._root = root

    def listen_to(self, compiler: Recordable) -> None:
        for name in compiler.steps:
            module, _, path = name.partition(":")
            inside, _, attribute = path.rpartition(".")
            try:
                owner = pkgutil.resolve_name(f"{module}:{inside}")
                setattr(owner, attribute, self._noting(compiler, getattr(owner, attribute)))
            except Exception:
                reason = (
                    f"this release has no {module}.{path}, so kernels of {compiler.member} "
                    "may be missing; upgrade pinsync"
                )
                self._write({"function": "", "kernels": [], "reason": reason, "moved": True})

    def _noting(self, compiler: Recordable, step: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(step)

        @functools.wraps(step)
        def note_and_go_on(*args: Any, **kwargs: Any) -> Any:
            try:
                given = signature.bind(*args, **kwargs).arguments
                self._note(compiler, sys._getframe(1), given)
            except Exception as error:
                reason = f"the recorder met a {type(error).__name__}"
                self._write({"function": "", "kernels": [], "reason": reason})
            return step(*args, **kwargs)

        return note_and_go_on

    def _note(self, compiler: Recordable, caller: FrameType, given: dict[str, Any]) -> None:
        kernels = compiler.kernels(caller, given)
        if kernels is None:
            return
        note = describe_stack(caller, self._root, compiler) | {"kernels": kernels}
        self._write(note | compiler.circumstances() if "arguments" in note else note)

    def _write(self, note: dict[str, Any]) -> None:
        path = self._folder / f"{os.getpid()}.jsonl"
        # The folder is gone if this process has outlived the command.
        with contextlib.suppress(OSError), path.open("a") as file:
            file.write(f"{json.dumps(note)}\n")
