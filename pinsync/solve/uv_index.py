"""A problem in the shape of a package index, served on loopback for uv to resolve.

Sources, cut-offs, markers and overrides are already applied to what it serves. Each release
appears as a pure wheel that has only metadata, so uv downloads and builds nothing.
"""

import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import quote, unquote

from pinsync.index.catalog import PYTHON, Catalog
from pinsync.index.model import Need, Release
from pinsync.model.errors import IndexAccessError, MachineError
from pinsync.solve.model import Problem
from pinsync.solve.scout import Scout
from pinsync.solve.solver import why_passed_over

_PAGE_TYPE = "application/vnd.pypi.simple.v1+json"
_SECONDS_TO_NOTICE_SHUTDOWN = 0.01


class ProblemAsIndex:
    """What uv reads: the requirements, each package's page and each release's metadata."""

    def __init__(self, problem: Problem, catalog: Catalog) -> None:
        self._problem = problem
        self._catalog = catalog
        self.scout = Scout(problem, catalog)
        self.tiers = len(catalog.sources.places) if catalog.sources.has_tiers else 1
        self.errors: list[Exception] = []
        self._listed: dict[tuple[str, str], Release] = {}
        # Most extras are never asked for, and following them all would read the whole index.
        self._asked_extras: dict[str, frozenset[str]] = defaultdict(frozenset)
        self._served_extras: dict[Release, frozenset[str]] = {}
        self._asking = threading.Lock()

    def requirements(self) -> str:
        return "\n".join(map(_line, self._readable(self._problem.needs)))

    def constraints(self) -> str:
        limits = (each for each in self._problem.constraints if not each.is_url)
        return "\n".join(f"{each.name}{each.specifier}" for each in limits)

    def page(self, name: str, tier: int) -> bytes:
        files = []
        for release in self._catalog.usable(name, to_install=False, or_source=True):
            if release.tier == tier:
                wheel = f"{name.replace('-', '_')}-{release.version}-py3-none-any.whl"
                self._listed[name, f"{wheel}.metadata"] = release
                file = {"filename": wheel, "url": quote(wheel), "yanked": release.yanked}
                files.append(file | {"hashes": {}, "core-metadata": True})
        return json.dumps({"files": files}).encode()

    def metadata(self, name: str, filename: str) -> bytes:
        release = self._listed[name, filename]
        extras = self._served_extras[release] = self._asked_extras[name]
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {release.version}"]
        needs = self._needs_of(release, "")
        if any(need.name == PYTHON for need in needs):
            return "\n".join([*lines, "Requires-Python: <0"]).encode()
        lines += (f"Requires-Dist: {_line(need)}" for need in self._readable(needs))
        for extra in sorted(extras):
            lines.append(f"Provides-Extra: {extra}")
            for need in self._readable(self._needs_of(release, extra)):
                lines.append(f"Requires-Dist: {_line(need)}; extra == '{extra}'")
        return "\n".join(lines).encode()

    def has_missed_an_extra(self) -> bool:
        """Whether, since the last call, an extra was first asked for after its package was read."""
        served, self._served_extras = self._served_extras.copy(), {}
        return any(self._asked_extras[each.name] != extras for each, extras in served.items())

    def raise_any_error(self) -> None:
        if self.errors:
            raise self.errors[0]

    def _needs_of(self, release: Release, extra: str) -> list[Need]:
        try:
            return self._problem.needs_of(release, extra, self._catalog)
        except IndexAccessError:
            # uv also reads releases that it does not pick. The solver reports this one if needed.
            return []

    def _readable(self, needs: Iterable[Need]) -> list[Need]:
        """Without those that the solver will name and pass over."""
        needs = self._problem.overridden(needs)
        needs = [n for n in needs if n.name not in self._problem.skipped and not n.is_url]
        with self._asking:
            for need in needs:
                self._asked_extras[need.name] |= need.extras
                self.scout.follow(need)
        return [each for each in needs if not why_passed_over(each, self._problem, self._catalog)]


def _line(need: Need) -> str:
    extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
    return f"{need.name}{extras}{need.specifier}"


class _Server(ThreadingTCPServer):
    daemon_threads = True
    # uv opens 50 connections at once.
    request_queue_size = 128

    def __init__(self, index: ProblemAsIndex) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.index = index
        # Other users of the machine must not learn what a private index holds.
        self.secret = secrets.token_urlsafe()

    def handle_error(self, request: object, client_address: object) -> None:
        """uv hangs up on what it asked for in advance and did not need."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        index = self.server.index
        if not self.path.startswith(f"/{self.server.secret}/"):
            self.send_error(404)
            return
        try:
            tier, name, filename = unquote(self.path).split("/")[2:]
            body = index.metadata(name, filename) if filename else index.page(name, int(tier))
        except Exception as error:
            index.errors.append(error)
            self.send_error(400)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/plain" if filename else _PAGE_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not shown."""


@contextmanager
def served(index: ProblemAsIndex) -> Iterator[list[str]]:
    """Gives one address for each tier of releases, best first."""
    try:
        server = _Server(index)
    except OSError as error:
        raise MachineError(f"--online needs a port on loopback: {error.strerror}") from None
    with server:
        serving = threading.Thread(target=server.serve_forever, args=[_SECONDS_TO_NOTICE_SHUTDOWN])
        serving.start()
        try:
            address = f"http://127.0.0.1:{server.server_address[1]}/{server.secret}"
            yield [f"{address}/{tier}" for tier in range(index.tiers)]
        finally:
            server.shutdown()
