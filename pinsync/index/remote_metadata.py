"""Reading a remote wheel's METADATA without downloading the wheel."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from httpx2 import Response
from remotezip import RemoteZip, RemoteZipError

from pinsync.index.archives import metadata_in
from pinsync.index.client import Client, Refusal
from pinsync.index.model import Release, Wheel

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


def _by_ranges(wheel: Wheel, client: Client, url: str) -> bytes:
    """Some hosts refuse a range that is counted from the end, and are asked for the size first."""

    def read(from_end: bool) -> bytes:
        session = _Session(client)
        with RemoteZip(url, _TAIL_BYTES, session, support_suffix_range=from_end) as archive:
            return metadata_in(archive, wheel)

    host = urlsplit(url).netloc
    if host not in client.hosts_without_suffix_ranges:
        try:
            return read(from_end=True)
        except Refusal:
            client.hosts_without_suffix_ranges.add(host)
    return read(from_end=False)
