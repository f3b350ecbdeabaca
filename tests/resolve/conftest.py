import argparse
import ssl
from contextlib import ExitStack
from functools import partial

import pytest

from pinsync.cli import options
from pinsync.cli.options import load_project, source_options
from pinsync.index import client
from pinsync.solve.resolver import open_resolver
from pinsync.system.interpreter import own_platform
from tests.support.index import FakeIndex, isolate


@pytest.fixture(autouse=True)
def isolated(request, monkeypatch, tmp_path):
    """No test here sees the machine's indexes, unless it is marked as using published wheels."""
    if request.node.get_closest_marker("wheels"):
        return
    isolate(monkeypatch, tmp_path)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    # Loading the system's certificates takes longer than most of these tests.
    bare = partial(ssl.SSLContext, ssl.PROTOCOL_TLS_CLIENT)
    monkeypatch.setattr(client.httpx2, "create_ssl_context", bare)
    # A test that names no index must not fall back to the public one.
    monkeypatch.setattr(client, "default_index", lambda: (tmp_path / "no-default").as_uri())


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(FakeIndex(**options))


@pytest.fixture
def index(serve):
    return serve().add_stack()


@pytest.fixture
def resolver(tree):
    """Opens a resolver on {path: text}, with options as they are typed."""
    parser = argparse.ArgumentParser()
    options.add_path(parser)
    options.add_selection(parser)
    options.add_sources(parser)
    with ExitStack() as stack:

        def open_on(files, *words, provided=("torch", "triton"), platform=None):
            arguments = parser.parse_args([str(word) for word in (tree(files), *words)])
            project = load_project(arguments, need_manifests=False, everything=True)
            supplied = provided if isinstance(provided, dict) else dict.fromkeys(provided, "1")
            opened = open_resolver(
                source_options(arguments), project, platform or own_platform(), supplied
            )
            return stack.enter_context(opened)

        yield open_on
