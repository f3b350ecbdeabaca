"""Reads the target, and each kernel's code and needs, out of a cubin, which is an ELF file."""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from pinsync_kernels.targets import RESERVED_SHARED_BYTES

MAGIC = b"\x7fELF"
# From this ABI version the target is the second byte of the ELF flags; before it, the first.
BLACKWELL_ABI = 8
# Records in .nv.info: the format whose value has a length, and the attributes that are read.
SIZED_FORMAT = 0x04
LARGEST_BLOCK = 0x05
REQUIRED_BLOCK = 0x10
FRAME_SIZE = 0x11
REGISTER_COUNT = 0x2F
REQUIRED_CLUSTER = 0x3D
DIGEST_LENGTH = 12
# CUDA 12 has another number for Thor.
RENUMBERED = {101: 110}
# A kernel's section of shared memory starts with CUDA's reserve from this architecture on.
FIRST_WITH_RESERVE_IN_SECTION = 90

_SYMBOL = struct.Struct("<I20x")
# ptxas leaves its command line in a note.
_ASSEMBLED_FOR = re.compile(rb"-arch[ =]sm_\d+([af]?)")

Dimensions = tuple[int, int, int]


class Kernel(NamedTuple):
    """One kernel's machine code, and what that needs of a launch."""

    symbol: str
    sm: int
    # "a" runs on that GPU alone. "f" and "" also run on later ones of the same major version.
    suffix: str
    # Of the instructions alone. Names hold addresses, and differ from run to run.
    digest: str
    # Both per thread.
    registers: int
    stack_bytes: int
    static_shared_bytes: int
    required_block: Dimensions | None = None
    largest_block: Dimensions | None = None
    required_cluster: Dimensions | None = None


class Cubin(NamedTuple):
    """What a compiler's output file says about itself."""

    sm: int
    code_bytes: int
    # Per thread, of the function that needs most.
    registers: int
    stack_bytes: int
    # Of all the instructions.
    digest: str
    kernels: tuple[Kernel, ...]

    def kernel(self, symbol: str) -> Kernel | None:
        return next((kernel for kernel in self.kernels if kernel.symbol == symbol), None)


class _Section(NamedTuple):
    # A section of shared memory has a size and no content.
    size: int
    content: bytes


_NO_SECTION = _Section(0, b"")


def read_cubin(data: bytes) -> Cubin:
    if not data.startswith(MAGIC):
        raise ValueError("the compiler's output is not a cubin")
    (flags,) = struct.unpack_from("<I", data, 0x30)
    sm = (flags >> 8 if data[8] >= BLACKWELL_ABI else flags) & 0xFF
    sm = RENUMBERED.get(sm, sm)
    assembled_for = _ASSEMBLED_FOR.search(data)
    suffix = assembled_for[1].decode() if assembled_for else ""

    sections = dict(_sections(data))
    registers = _by_function(sections, REGISTER_COUNT)
    frames = _by_function(sections, FRAME_SIZE)
    code = {
        name.removeprefix(".text."): section.content
        for name, section in sections.items()
        if name.startswith(".text.")
    }
    reserve = RESERVED_SHARED_BYTES if sm >= FIRST_WITH_RESERVE_IN_SECTION else 0
    kernels = []
    for symbol, instructions in code.items():
        attributes = dict(_attributes(sections.get(f".nv.info.{symbol}", _NO_SECTION).content))
        shared = sections.get(f".nv.shared.{symbol}", _NO_SECTION).size
        kernel = Kernel(
            symbol,
            sm,
            suffix,
            _digest(instructions),
            registers=registers.get(symbol, 0),
            stack_bytes=frames.get(symbol, 0),
            static_shared_bytes=max(0, shared - reserve),
            required_block=_dimensions(attributes.get(REQUIRED_BLOCK)),
            largest_block=_dimensions(attributes.get(LARGEST_BLOCK)),
            required_cluster=_dimensions(attributes.get(REQUIRED_CLUSTER)),
        )
        kernels.append(kernel)
    return Cubin(
        sm,
        code_bytes=sum(map(len, code.values())),
        registers=max(registers.values(), default=0),
        stack_bytes=max(frames.values(), default=0),
        digest=_digest(b"".join(sorted(code.values()))),
        kernels=tuple(kernels),
    )


def cubin_size(header: bytes) -> int:
    """From the first 64 bytes. The file ends with one of its two tables."""
    programs, sections = struct.unpack_from("<QQ", header, 0x20)
    program_size, program_count, section_size, section_count = struct.unpack_from(
        "<4H", header, 0x36
    )
    return int(
        max(programs + program_size * program_count, sections + section_size * section_count)
    )


def _digest(instructions: bytes) -> str:
    return hashlib.sha256(instructions).hexdigest()[:DIGEST_LENGTH]


def _dimensions(value: bytes | None) -> Dimensions | None:
    return struct.unpack_from("<3I", value) if value else None


def _sections(data: bytes) -> Iterator[tuple[str, _Section]]:
    (table,) = struct.unpack_from("<Q", data, 0x28)
    entry_size, count, names_index = struct.unpack_from("<3H", data, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", data, table + i * entry_size) for i in range(count)]
    _, names, _ = headers[names_index]
    for name, start, size in headers:
        yield _text_at(data, names + name), _Section(size, data[start : start + size])


def _by_function(sections: dict[str, _Section], wanted: int) -> dict[str, int]:
    """One attribute's value for each function."""
    symbols, names = sections[".symtab"].content, sections[".strtab"].content
    values = {}
    for attribute, value in _attributes(sections.get(".nv.info", _NO_SECTION).content):
        if attribute == wanted:
            index, figure = struct.unpack_from("<II", value)
            (name,) = _SYMBOL.unpack_from(symbols, index * _SYMBOL.size)
            values[_text_at(names, name)] = figure
    return values


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, position)
        position += 4
        if form == SIZED_FORMAT:
            yield attribute, info[position : position + size]
            position += size


def _text_at(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode()
