"""HTTP with retries. Importing this is slow, so it happens only when the cache has no answer."""

import netrc
import os
import ssl
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2
from uv import find_uv_bin

from pinsync import __version__
from pinsync.index.pace import TooSlow, send_paced
from pinsync.index.places import Connection
from pinsync.index.urls import credentials, shown, without_credentials
from pinsync.model.errors import IndexAccessError, InputError, MachineError
from pinsync.model.text import masked
from pinsync.system import process

T = TypeVar("T")

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 60.0
LARGEST_PAGE = 256 * 2**20
_PASSING_STATUSES = (408, 429)
_NOT_IMPLEMENTED = 501
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_asking_uv = threading.Lock()


class BrokenAnswer(Exception):
    """An answer that another try may mend."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


class _TooLarge(Exception):
    pass


class Refusal(IndexAccessError):
    """An answer that another try would not change."""

    def __init__(self, url: str, status: int) -> None:
        hint = "; check the index's credentials" if status in (401, 403) else ""
        super().__init__(f"{shown(url)} answered HTTP {status}{hint}")
        self.status = status


def default_index() -> str:
    """The index that uv uses when it has no settings."""
    with _asking_uv:
        return _ask_uv()


@cache
def _ask_uv() -> str:
    command = [
        *(find_uv_bin(), "pip", "compile", "-", "--emit-index-url", "--no-header"),
        *("--no-config", "--no-cache", "--offline", "--python", sys.executable),
    ]
    done = process.run(command, env=process.variables_without_uv())
    words = done.stdout.decode(errors="replace").split()
    if "--index-url" not in words[:-1]:
        raise MachineError("uv did not name its default index; give one with --index-url")
    return words[words.index("--index-url") + 1]


class Client:
    """An HTTP client that follows pip's and uv's connection settings."""

    def __init__(self, connection: Connection, stopping: threading.Event) -> None:
        self._connection = connection
        self._stopping = stopping
        self._trusted = [host.rpartition("://")[2].rstrip("/") for host in connection.trusted_hosts]
        self._session = _session(connection, self._trusted)
        # The hook sees each redirect too.
        self._session.event_hooks = {"request": [self._require_safe_transport]}
        self._stored_login = cache(_stored_login)
        self._sizes: list[int] = []
        self.hosts_without_suffix_ranges: set[str] = set()

    @property
    def bytes_received(self) -> int:
        return sum(self._sizes)

    def close(self) -> None:
        self._session.close()

    def get(
        self,
        url: str,
        read: Callable[[httpx2.Response], T],
        headers: Mapping[str, str] | None = None,
        method: str = "GET",
    ) -> T:
        """Hand the response to `read`, again from the start after a fault that may pass."""
        tries = self._connection.retries + 1
        for attempt in range(tries):
            try:
                return self._try(method, url, read, headers)
            except (TooSlow, _TooLarge, httpx2.InvalidURL, UnicodeError) as error:
                reason = masked(str(error))
                raise IndexAccessError(f"could not fetch {shown(url)}: {reason}") from None
            except (BrokenAnswer, httpx2.RequestError) as error:
                reason = masked(str(error)) or type(error).__name__
                pause = max(FIRST_PAUSE * 2**attempt, getattr(error, "pause", 0))
            if attempt + 1 == tries or self._stopping.wait(min(pause, LONGEST_PAUSE)):
                break
        raise IndexAccessError(f"could not fetch {shown(url)} in {tries} tries: {reason}")

    def chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        for chunk in response.iter_bytes():
            if self._stopping.is_set():
                raise IndexAccessError("the download was stopped")
            yield chunk

    def content(self, response: httpx2.Response) -> bytes:
        """An answer that is held in memory: a page, or a part of a wheel."""
        chunks, size = [], 0
        for chunk in self.chunks(response):
            chunks.append(chunk)
            size += len(chunk)
            if size > LARGEST_PAGE:
                raise _TooLarge(f"the answer is larger than {LARGEST_PAGE // 2**20} MiB")
        return b"".join(chunks)

    def _try(
        self,
        method: str,
        url: str,
        read: Callable[[httpx2.Response], T],
        headers: Mapping[str, str] | None,
    ) -> T:
        request, login = self._session.build_request(method, url, headers=headers), self.login(url)
        process.trace(f"{method} {shown(url)}")
        send = partial(self._session.send, request, auth=login, stream=True)
        with closing(send_paced(send, self._connection.timeout)) as response:
            status = response.status_code
            if (status >= 500 and status != _NOT_IMPLEMENTED) or status in _PASSING_STATUSES:
                raise BrokenAnswer(f"HTTP {status}", _asked_pause(response))
            if not response.is_success:
                raise Refusal(url, status)
            try:
                return read(response)
            finally:
                self._sizes.append(response.num_bytes_downloaded)

    def login(self, url: str) -> tuple[str, str] | None:
        """The link's credentials, or those of the nearest source on the same host."""
        path = urlsplit(url).path
        nearby = [each for each in self._connection.urls if _origin(each) == _origin(url)]
        nearby.sort(key=lambda each: not path.startswith(urlsplit(each).path.rstrip("/") + "/"))
        return next(filter(None, map(credentials, (url, *nearby))), None) or self._stored_login(
            urlsplit(url).hostname or ""
        )

    def _require_safe_transport(self, request: httpx2.Request) -> None:
        """As pip does, since `verify` runs what it downloads."""
        url = without_credentials(str(request.url))
        parts = urlsplit(url)
        allowed = (*_LOOPBACK, *self._trusted)
        if (
            parts.scheme != "https"
            and parts.hostname not in allowed
            and parts.netloc not in allowed
        ):
            raise IndexAccessError(
                f"{shown(url)} is not served over HTTPS; to use it anyway, name its host in pip's"
                " trusted-host or uv's allow-insecure-host"
            )


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port


def _stored_login(host: str) -> tuple[str, str] | None:
    try:
        entry = netrc.netrc(os.getenv("NETRC")).authenticators(host)
    except (OSError, ValueError, netrc.NetrcParseError):
        # As in pip. The parser's own message may quote a password.
        return None
    return entry and (entry[0], entry[2] or "")


class _Through(httpx2.BaseTransport):
    """Hands requests to another client, which finds its proxy just as the main one does."""

    def __init__(self, session: httpx2.Client) -> None:
        self._session = session

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self._session.send(request, stream=True)

    def close(self) -> None:
        self._session.close()


def _session(connection: Connection, trusted: Sequence[str]) -> httpx2.Client:
    proxy = connection.proxy
    new_client = partial(
        httpx2.Client, proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy
    )
    try:
        mounts = {}
        if trusted:
            unchecked = _Through(new_client(verify=_tls_context(connection, is_checked=False)))
            mounts = {f"all://{host}": unchecked for host in trusted}
        return new_client(
            mounts=mounts,
            verify=_tls_context(connection, is_checked=True),
            timeout=connection.timeout,
            follow_redirects=True,
            headers={"User-Agent": f"pinsync/{__version__}"},
        )
    except (ValueError, ImportError, httpx2.InvalidURL):
        # The library's own message quotes the address, which may hold a password.
        raise InputError(
            "a proxy or trusted host, in pip's or uv's settings or the environment, cannot be used;"
            " a proxy must be an http or https URL"
        ) from None


def _tls_context(connection: Connection, *, is_checked: bool) -> ssl.SSLContext:
    try:
        context = httpx2.create_ssl_context(verify=is_checked)
        if connection.cert:
            context.load_verify_locations(Path(connection.cert).expanduser())
        if connection.client_cert:
            context.load_cert_chain(Path(connection.client_cert).expanduser())
    except OSError as error:
        raise InputError(f"the configured TLS certificates cannot be loaded: {error}") from None
    return context


def _asked_pause(response: httpx2.Response) -> float:
    """Retry-After is a number of seconds or a date."""
    text = response.headers.get("Retry-After", "").strip()
    try:
        if text.isdecimal():
            return float(text)
        return float((parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return 0
