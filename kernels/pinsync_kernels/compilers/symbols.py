"""Gives C functions of ours the names that a compiler's host code links against.

That code looks its symbols up among the process's global ones, whether it is compiled in memory
or loaded from a file. So a library that holds nothing but names and addresses is enough, and
writing one needs no C compiler. Where the names are CUDA's own, which other libraries use too, the
addresses are instead written into the one library that is meant.
"""

import ctypes
import mmap
import struct
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_SHARED_OBJECT = 3
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_READ_WRITE = 6
_GLOBAL_FUNCTION = 0x12
_ABSOLUTE = 0xFFF1
_HASH, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SYMBOL_SIZE = 4, 5, 6, 10, 11
_CALLS_SIZE, _CALLS = 2, 23
_RELOCATION = struct.Struct("<QIIq")
# A multiple of every page size.
_ALIGNMENT = 1 << 16


def publish(addresses: Mapping[str, int], file: Path) -> None:
    """The names must not be global yet, since the first definition of a name wins."""
    file.write_bytes(_library(addresses))
    ctypes.CDLL(str(file), ctypes.RTLD_GLOBAL)


def redirect(library: ctypes.CDLL, address_for: Callable[[str], int | None]) -> None:
    """Asks about each function that the library calls in another, and sends it to that address."""
    # The loader's handle starts with the library's base, its name, and its dynamic section.
    base, _, dynamic_at = (ctypes.c_uint64 * 3).from_address(library._handle)
    dynamic = {}
    while (entry := (ctypes.c_uint64 * 2).from_address(dynamic_at))[0]:
        dynamic[entry[0]] = entry[1]
        dynamic_at += ctypes.sizeof(entry)
    calls = ctypes.string_at(dynamic.get(_CALLS, 0), dynamic.get(_CALLS_SIZE, 0))
    for offset, _, symbol, _ in _RELOCATION.iter_unpack(calls):
        name_at = ctypes.c_uint32.from_address(dynamic[_SYMBOLS] + symbol * _SYMBOL.size).value
        if address := address_for(ctypes.string_at(dynamic[_STRINGS] + name_at).decode()):
            _write(base + offset, address)


def _write(place: int, address: int) -> None:
    """The loader may have made the page read-only."""
    page = ctypes.c_void_p(place - place % mmap.PAGESIZE)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), "cannot write to a library's table of calls")
    ctypes.c_uint64.from_address(place).value = address


def _library(addresses: Mapping[str, int]) -> bytes:
    strings, symbols = b"\0", bytes(_SYMBOL.size)
    for name, address in addresses.items():
        symbols += _SYMBOL.pack(len(strings), _GLOBAL_FUNCTION, 0, _ABSOLUTE, address, 0)
        strings += name.encode() + b"\0"
    # One bucket, whose chain runs from the last symbol to the first.
    count = len(addresses)
    hashes = struct.pack(f"<{count + 4}I", 1, count + 1, count, 0, *range(count))

    dynamic_at, dynamic_size = _HEADER.size + 3 * _SEGMENT.size, 12 * 8
    symbols_at = dynamic_at + dynamic_size
    hashes_at = symbols_at + len(symbols)
    strings_at = hashes_at + len(hashes)
    size = strings_at + len(strings)
    dynamic = struct.pack(
        "<12Q",
        *(_HASH, hashes_at, _STRINGS, strings_at, _SYMBOLS, symbols_at),
        *(_STRINGS_SIZE, len(strings), _SYMBOL_SIZE, _SYMBOL.size, 0, 0),
    )
    segments = (
        _SEGMENT.pack(_LOAD, _READ_WRITE, 0, 0, 0, size, size, _ALIGNMENT)
        + _SEGMENT.pack(_DYNAMIC, _READ_WRITE, *[dynamic_at] * 3, dynamic_size, dynamic_size, 8)
        + _SEGMENT.pack(_STACK, _READ_WRITE, 0, 0, 0, 0, 0, 16)
    )
    with Path(sys.executable).open("rb") as python:
        identity, _, machine, *_ = _HEADER.unpack(python.read(_HEADER.size))
    header = _HEADER.pack(
        *(identity, _SHARED_OBJECT, machine, 1, 0, _HEADER.size, 0, 0),
        *(_HEADER.size, _SEGMENT.size, 3, 0, 0, 0),
    )
    return header + segments + dynamic + symbols + hashes + strings
