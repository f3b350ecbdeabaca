"""A compiler that reports made-up cubins to the ledger, for tests with no real one."""

import contextlib
import struct

from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.limits import Launch


def cubin(sm=90, functions=((32, 0),), *, abi=8, code=b"\1" * 16, shared=0, block=None, note=b""):
    """An ELF file with one (registers, frame size) for each function. The first is the kernel."""
    # A record with no length comes first, as in real cubins.
    info, symbols, strings = struct.pack("<BBH", 3, 0x5F, 0x0101), b"", b""
    for symbol, (registers, frame) in enumerate(functions):
        symbols += struct.pack("<I20x", len(strings))
        strings += f"helper{symbol}\0".encode() if symbol else b"kernel\0"
        for attribute, value in ((0x2F, registers), (0x12, 999), (0x11, frame)):
            info += struct.pack("<BBHII", 4, attribute, 8, symbol, value)
    sections = {
        b".symtab": symbols,
        b".strtab": strings,
        b".nv.info": info,
        b".nv.info.kernel": struct.pack("<BBH3I", 4, 0x10, 12, *block) if block else b"",
        b".nv.shared.kernel": bytes(shared),
        b".note.nv.tkinfo": note,
        b".text.kernel": code,
    }
    names = b"\0".join([b"", b".shstrtab", *sections, b""])
    body, table = b"", b""
    for name, content in {b".shstrtab": names, **sections}.items():
        place = names.index(b"\0" + name + b"\0") + 1
        table += struct.pack("<I20xQQ24x", place, 64 + len(body), len(content))
        body += content
    flags = 0x06000002 | sm << 8 if abi == 8 else 0x00500500 | sm
    count = len(sections) + 1
    header = struct.pack("<4s4xB31xQI6x3H", b"\x7fELF", abi, 64 + len(body), flags, 64, count, 0)
    return header + body + table


def build(function, output=None, *, shared_bytes=0):
    """Like `cute.compile`. `output` is the cubin, or the error of the compile."""
    book, definition = ledger.current(), Definition.of(function)
    with book.attempt("compile"):
        book.reached(definition)
        if isinstance(output, Exception):
            raise output
    if output == b"":
        return function
    details = {"definition": definition, "dynamic_shared_bytes": shared_bytes}
    built = book.built("fake", function.__name__, output or cubin(), lambda _kernel: details)

    def launch(*arguments, grid=(1, 1, 1), block=(32, 1, 1)):
        asked = Launch(built.kernels[0], grid, block, dynamic_shared_bytes=shared_bytes)
        with book.attempt("launch"):
            if not book.launched(asked):
                raise RuntimeError("CUDA Error: cudaErrorInvalidValue")
        return None if IS_REHEARSING else function(*arguments)

    return launch


IS_REHEARSING = False


def runner(monkeypatch):
    """`run_case` as a worker calls it, where a launch on the CPU passes for one on a GPU."""
    import torch

    from pinsync_kernels.harness import run
    from pinsync_kernels.simulated_gpu import simulate

    monkeypatch.setattr(run, "_require_working_gpu", lambda: None)
    monkeypatch.setattr(run, "time_launch", lambda launch, lock: {"time_us": 1.0})
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)

    def run_case(case, context, **options):
        monkeypatch.setitem(globals(), "IS_REHEARSING", not context.launches)
        with contextlib.nullcontext() if context.launches else simulate(context.target):
            return run.run_case(case, context, **options)

    return run_case
