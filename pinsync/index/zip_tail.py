"""Reading one file of a zip archive from the end of its directory.

`zipfile` parses every entry first, and the wheels of an inference server have a few hundred
thousand between them. A wheel's .dist-info comes last, so the end of the directory is enough.
"""

import re
import struct
import zlib
from typing import NamedTuple

# From the signature to the name, in the directory and before an entry's data (APPNOTE 4.3).
_DIRECTORY_HEADER = struct.Struct("<4s6xH4xII4xH12xI")
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_STORED, _DEFLATED = 0, 8
_NEEDS_ZIP64 = 0xFFFFFFFF
# The local header's extra field is not in the directory. It is a few dozen bytes at most.
_ROOM_FOR_EXTRA_FIELD = 256
_LARGEST_CONTENT = 2**24


class Entry(NamedTuple):
    """Where a file lies in the archive."""

    name: str
    method: int
    crc: int
    packed_size: int
    start: int

    @property
    def end(self) -> int:
        """At or a little past the end of its data."""
        header = _LOCAL_HEADER.size + len(self.name) + _ROOM_FOR_EXTRA_FIELD
        return self.start + header + self.packed_size

    def unpack(self, data: bytes) -> bytes | None:
        """`data` is the archive from `start` on. None unless the content has its checksum."""
        try:
            signature, name_size, extra_size = _LOCAL_HEADER.unpack_from(data)
            content = data[_LOCAL_HEADER.size + name_size + extra_size :][: self.packed_size]
            if self.method == _DEFLATED:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, _LARGEST_CONTENT)
        except (struct.error, zlib.error):
            return None
        return content if signature == b"PK\3\4" and zlib.crc32(content) == self.crc else None


def entries_in(tail: bytes, ending: bytes) -> list[Entry]:
    """The plain entries whose names end so, among the last bytes of an archive."""
    entries = []
    for match in re.finditer(b"PK\1\2", tail):
        name_start = match.start() + _DIRECTORY_HEADER.size
        if name_start > len(tail):
            break
        _, method, crc, packed_size, name_size, start = _DIRECTORY_HEADER.unpack_from(
            tail, match.start()
        )
        name = tail[name_start : name_start + name_size]
        is_plain = method in (_STORED, _DEFLATED) and _NEEDS_ZIP64 not in (start, packed_size)
        if name.endswith(ending) and name.isascii() and is_plain:
            entries.append(Entry(name.decode(), method, crc, packed_size, start))
    return entries
