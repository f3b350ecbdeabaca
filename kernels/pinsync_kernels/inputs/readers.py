"""On whose behalf a file or a variable is being read."""

import sys
from types import FrameType
from typing import NamedTuple

from pinsync_kernels.inputs.tracker import READ

# The parts of the standard library that read for ends of their own, and not for their caller.
_PYTHON_ITSELF = (
    "_frozen_importlib",
    "importlib._bootstrap",
    "importlib.metadata",
    "inspect",
    "linecache",
    "site",
    "zipimport",
)
_TOOLS = ("_pytest", "pluggy", "iniconfig", "pinsync_kernels")


class Reader(NamedTuple):
    """The nearest caller that is not just passing the request on."""

    frame: FrameType | None
    module: str
    # The function of the standard library that it called, such as "exists"; empty if none.
    through: str

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def is_repository(self) -> bool:
        return self.frame is not None and _is_own(self.frame)

    @property
    def is_tool(self) -> bool:
        """Whether it is Python, pytest or the worker, whose needs are noted one by one."""
        is_python = self.frame is None or self.package in sys.stdlib_module_names
        return (is_python or self.package in _TOOLS) and not self.is_repository


def reader(start: FrameType | None = None) -> Reader:
    frame: FrameType | None = start or sys._getframe(1)
    through = ""
    while frame:
        module = str(frame.f_globals.get("__name__", ""))
        if not module.startswith(__package__):
            if not _passes_on(module) or _is_own(frame):
                return Reader(frame, module, through)
            through = frame.f_code.co_name
        frame = frame.f_back
    return Reader(None, "", through)


def _passes_on(module: str) -> bool:
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return is_standard and not module.startswith(_PYTHON_ITSELF)


def _is_own(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not file.startswith("<") and READ.name_of(file) is not None
