"""Reading a remote wheel's METADATA without downloading the wheel."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from httpx2 import Response
from remotezip import RemoteZip, RemoteZipError

from pinsync.index.archives import is_metadata_of, metadata_in
from pinsync.index.client import Client, Refusal
from pinsync.index.model import Release, Wheel
from pinsync.index.zip_tail import entries_in

# Enough for a small wheel's directory and metadata; a larger one takes a second request anyway.
_TAIL_BYTES = 16 * 1024


class _Answer(NamedTuple):
    headers: Mapping[str, str]
    raw: io.BytesIO

    def raise_for_status(self) -> None:
        """The client has done so."""


class _Session(NamedTuple):
    """Our client, with its credentials and retries, in the shape that remotezip expects."""

    client: Client

    def get(self, url: str, headers: Mapping[str, str], stream: bool) -> _Answer:
        return self.client.get(url, self._read, {**headers, "Accept-Encoding": "identity"})

    def head(self, url: str, headers: Mapping[str, str]) -> _Answer:
        return self.client.get(url, self._read, {"Accept-Encoding": "identity"}, method="HEAD")

    def _read(self, response: Response) -> _Answer:
        # A server that ignores the range sends the whole wheel.
        content = self.client.content(response) if response.status_code == 206 else b""
        return _Answer(response.headers, io.BytesIO(content))


def fetch_metadata(release: Release, wheel: Wheel, client: Client, url: str) -> bytes | None:
    """By PEP 658, else by ranges. None where the server offers neither."""
    if release.has_metadata:
        address, mark, query = url.partition("?")
        try:
            content = client.get(f"{address}.metadata{mark}{query}", client.content)
        except Refusal:
            # Mirrors copy the promise from the page that they mirror, but not always the file.
            content = b""
        if b"Metadata-Version:" in content:
            return content
    try:
        return _by_ranges(wheel, client, url)
    except (Refusal, RemoteZipError, zipfile.BadZipFile, zlib.error):
        return None


def _from_the_tail(wheel: Wheel, client: Client, url: str) -> bytes | None:
    """In one or two small requests. None where it takes the whole directory."""
    session = _Session(client)
    answer = session.get(url, {"Range": f"bytes=-{_TAIL_BYTES}"}, stream=False)
    tail = answer.raw.getvalue()
    position = re.match(r"bytes (\d+)-", answer.headers.get("Content-Range", ""))
    for entry in entries_in(tail, b"/METADATA"):
        if position and is_metadata_of(wheel, entry.name):
            offset = entry.start - int(position[1])
            if offset >= 0:
                return entry.unpack(tail[offset:])
            part = session.get(url, {"Range": f"bytes={entry.start}-{entry.end}"}, stream=False)
            return entry.unpack(part.raw.getvalue())
    return None


def _by_ranges(wheel: Wheel, client: Client, url: str) -> bytes:
    """Some hosts refuse a range that is counted from the end, and are asked for the size first."""

    def read(from_end: bool) -> bytes:
        session = _Session(client)
        with RemoteZip(url, _TAIL_BYTES, session, support_suffix_range=from_end) as archive:
            return metadata_in(archive, wheel)

    host = urlsplit(url).netloc
    if host not in client.hosts_without_suffix_ranges:
        try:
            return _from_the_tail(wheel, client, url) or read(from_end=True)
        except Refusal:
            client.hosts_without_suffix_ranges.add(host)
    return read(from_end=False)
