"""An index, or a disk, that lets us down."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

import pytest

from pinsync.index.client import Client
from pinsync.index.places import Connection
from pinsync.model.errors import IndexAccessError, MachineError
from pinsync.model.pins import Pins
from tests.support.index import FakeIndex

GOOD = Pins.parse("4.6.2,0.6.4")
WHEEL = "quack_kernels-0.6.4"
TRIES = Connection.retries + 1


@pytest.fixture
def ready(resolver, index):
    """A resolver and QuACK's wheel, resolved and not yet downloaded."""
    opened = resolver({}, "--index-url", index.url)
    (wheel,) = (wheel for wheel in opened.candidate(GOOD).wheels if WHEEL in wheel.filename)
    index.requests.clear()
    return opened, wheel


def leftovers(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.suffix in (".whl", ".part")]


@pytest.mark.parametrize("fault", ["corrupt", "cut", 429, 500, 503])
def test_a_spoilt_download_is_tried_again(ready, index, fault):
    opened, wheel = ready
    index.fail(WHEEL, fault, fault)
    assert opened.download([wheel])[0].read_bytes() == index.files[wheel.filename]
    assert len(index.paths(WHEEL)) == 3


@pytest.mark.parametrize(
    ("fault", "said"),
    [("corrupt", "its sha256 is"), ("cut", "complete"), (429, "HTTP 429"), (500, "HTTP 500")],
)
def test_a_download_that_stays_spoilt_is_an_error_and_leaves_nothing(
    ready, index, tmp_path, fault, said
):
    opened, wheel = ready
    index.fail(WHEEL, *[fault] * TRIES)
    with pytest.raises(IndexAccessError, match=f"{WHEEL}.* in {TRIES} tries: .*{said}"):
        opened.download([wheel])
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize("fault", ["corrupt", "cut", 429, 500])
@pytest.mark.parametrize("path", ["/simple/quack-kernels/", WHEEL])
def test_pages_and_metadata_are_tried_again(resolver, index, path, fault):
    index.fail(path, fault)
    assert resolver({}, "--index-url", index.url).candidate(GOOD).pins == GOOD
    assert index.faults[path] == []


def test_a_failing_page_is_never_taken_for_an_absent_package(resolver, index):
    index.fail("/simple/flash-attn-4/", *[500] * TRIES)
    with pytest.raises(IndexAccessError, match="flash-attn-4/ in 5 tries: HTTP 500"):
        resolver({}, "--index-url", index.url).candidate(GOOD)
    assert resolver({}, "--index-url", index.url).candidate(GOOD).pins == GOOD


def test_retry_after_is_obeyed(ready, index):
    opened, wheel = ready
    index.fail(WHEEL, (429, {"Retry-After": "1"}))
    start = time.monotonic()
    opened.download([wheel])
    assert time.monotonic() - start >= 1


def test_a_missing_file_is_not_asked_for_again(ready, index):
    opened, wheel = ready
    index.fail(WHEEL, 404)
    with pytest.raises(IndexAccessError, match="HTTP 404"):
        opened.download([wheel])
    assert len(index.paths(WHEEL)) == 1


def test_an_unreachable_index_is_one_error(cli, tree):
    with FakeIndex() as stopped:
        root = tree({"requirements.txt": "quack-kernels\nother\n"})
    run = cli("resolve", root, "--index-url", stopped.url)
    assert (run.code, run.out) == (2, "")
    (line,) = run.err.splitlines()
    assert line.startswith(f"pinsync: error: could not fetch {stopped.url}/")


def test_a_full_disk_is_named(ready, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    opened, wheel = ready
    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(MachineError, match=r"the disk that holds .*cache is full"):
        opened.download([wheel])
    with pytest.raises(MachineError, match="is full"):
        opened.candidate(Pins.parse("4.8.0,0.6.5"))
    assert leftovers(tmp_path) == []


def test_two_runs_share_a_cache_and_fetch_a_wheel_once(ready, resolver, index):
    opened, wheel = ready
    runs = [opened, resolver({}, "--index-url", index.url)]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda run: run.download([wheel]), runs)
    assert first == second
    assert len(index.paths(WHEEL)) == 1


def test_a_killed_download_is_started_again(ready, resolver, index):
    opened, wheel = ready
    (path,) = opened.download([wheel])
    path.rename(path.with_name("download.part")).write_bytes(bytes(100_000))
    (again,) = resolver({}, "--index-url", index.url).download([wheel])
    assert again.read_bytes() == index.files[wheel.filename]


def with_login(url, login):
    return url.replace("//", f"//{login}@")


@pytest.mark.parametrize(("typed", "sent"), [("me:s3cret%2F", "me:s3cret/"), ("s3cret", "s3cret:")])
def test_credentials_are_sent_but_never_kept(resolver, serve, tmp_path, typed, sent):
    index = serve(login=sent).add_stack()
    address = with_login(index.url, typed)
    # Some indexes write the caller's credentials into their links.
    for file in index.projects["quack-kernels"]:
        file["url"] = f"{address}/../files/{file['filename']}".replace("/simple/..", "")
    opened = resolver({}, "--index-url", address)
    candidate = opened.candidate(GOOD)
    opened.download(candidate.wheels)
    kept = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert kept
    assert not any(b"s3cret" in path.read_bytes() or "s3cret" in str(path) for path in kept)
    assert "s3cret" not in repr(candidate) + repr(opened.catalog.sources)


@pytest.mark.parametrize("faults", [[401], [403], [404], [500] * TRIES])
def test_credentials_are_in_no_message(cli, tree, index, faults):
    index.fail("/simple/nvidia-cutlass-dsl/", *faults)
    root = tree({"requirements.txt": "quack-kernels\n"})
    run = cli("resolve", root, "--index-url", with_login(index.url, "me:s3cret"))
    assert run.code == 2
    assert index.url in run.err
    assert "s3cret" not in run.err + run.out


def test_a_mistyped_address_does_not_show_its_password(cli, tree):
    root = tree({"requirements.txt": "quack-kernels\n"})
    run = cli("resolve", root, "--offline", "--index-url", "https://me:s3/cret@index.example/")
    assert run.code == 2
    assert "percent-encoding" in run.err
    assert "cret" not in run.err


def test_credentials_do_not_follow_a_link_or_a_redirect_to_another_host(resolver, serve):
    private, public = serve(login="me:s3cret").add_stack(), serve().add_stack()
    for file in private.projects["quack-kernels"]:
        file["url"] = public.url.replace("/simple", f"/files/{file['filename']}")
    private.fail("/simple/flash-attn-4/", (302, {"Location": f"{public.url}/flash-attn-4/"}))
    resolver({}, "--index-url", with_login(private.url, "me:s3cret")).candidate(GOOD)
    assert public.paths("quack") and public.paths("flash")
    assert not any("Authorization" in headers for _, headers in public.requests)


def test_credentials_come_from_netrc(resolver, serve, tmp_path, monkeypatch):
    index = serve(login="me:s3cret").add_stack()
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password s3cret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert resolver({}, "--index-url", index.url).candidate(GOOD).pins == GOOD


def test_plain_http_is_refused_unless_the_host_is_trusted(resolver, index, monkeypatch):
    monkeypatch.setattr("pinsync.index.client._LOOPBACK", ())
    with pytest.raises(IndexAccessError, match="not served over HTTPS"):
        resolver({}, "--index-url", index.url).candidate(GOOD)
    assert index.requests == []
    monkeypatch.setenv("PIP_TRUSTED_HOST", "127.0.0.1")
    assert resolver({}, "--index-url", index.url).candidate(GOOD).pins == GOOD


def test_a_redirect_to_plain_http_is_refused_too(resolver, index, serve, monkeypatch):
    other = serve().add_stack()
    monkeypatch.setattr("pinsync.index.client._LOOPBACK", ())
    monkeypatch.setenv("PIP_TRUSTED_HOST", index.url.split("/")[2])
    index.fail("/simple/quack-kernels/", (302, {"Location": f"{other.url}/quack-kernels/"}))
    with pytest.raises(IndexAccessError, match="not served over HTTPS"):
        resolver({}, "--index-url", index.url).candidate(GOOD)
    assert other.requests == []


@pytest.mark.parametrize("status", [400, 416, 501])
def test_a_refused_suffix_range_is_asked_for_by_offsets(resolver, serve, status):
    index = serve()
    index.suffix_status = status
    for version in "12":
        index.add("a", version, ["b"], files={"weights.bin": bytes(400_000)})
    catalog = resolver({}, "--index-url", index.url).catalog
    assert [catalog.metadata(each).requires for each in catalog.releases("a")] == [["b"], ["b"]]
    assert catalog.bytes_received < 100_000
    assert sum("=-" in headers.get("Range", "") for _, headers in index.requests) == 1


def test_an_extra_index_that_refuses_us_is_named_and_passed_over(resolver, index, serve, capsys):
    locked = serve(login="me:s3cret")
    locked.add("quack-kernels", "0.6.9")

    def newest(extra):
        opened = resolver({}, "--index-url", index.url, "--extra-index-url", extra)
        opened.candidate(GOOD)
        return str(opened.catalog.releases("quack-kernels")[0].version)

    assert newest(locked.url) == "0.6.5"
    assert capsys.readouterr().err.count(f"without {locked.url}, which answered HTTP 401") == 1
    assert newest(with_login(locked.url, "me:s3cret")) == "0.6.9"


@pytest.mark.parametrize("api", ["json", "html"])
@pytest.mark.parametrize("start", ["http://[bad/", "//[bad/", "http://127.0.0.1:x/", "http:///"])
def test_a_malformed_link_is_an_error_only_when_it_is_needed(resolver, serve, api, start):
    index = serve(api=api).add_stack()
    file = index.projects["quack-kernels"][-1]
    file["url"] = start + file["filename"]
    opened = resolver({}, "--index-url", index.url)
    assert opened.candidate(GOOD).pins == GOOD
    with pytest.raises(IndexAccessError, match=r"malformed link to quack_kernels-0\.6\.5"):
        opened.candidate(Pins.parse("4.8.0,0.6.5"))


@pytest.mark.parametrize(("fault", "said"), [("drip", "drips"), ("drip-headers", "did not end")])
def test_an_answer_that_drips_is_given_up(resolver, index, monkeypatch, fault, said):
    monkeypatch.setenv("PIP_TIMEOUT", "0.5")
    index.fail("/simple/quack-kernels/", *[fault] * TRIES)
    with pytest.raises(IndexAccessError, match=f"quack-kernels/: the answer.* {said}"):
        resolver({}, "--index-url", index.url).catalog.releases("quack-kernels")


def test_a_page_past_the_limit_is_refused(resolver, index, monkeypatch):
    monkeypatch.setattr("pinsync.index.client.LARGEST_PAGE", 100)
    with pytest.raises(IndexAccessError, match="the answer is larger than"):
        resolver({}, "--index-url", index.url).catalog.releases("quack-kernels")


def with_token(index, place):
    """Makes the index ask for a token, which its links then carry. Gives its address."""
    if place == "path":
        index.prefix = "/s3cret"
        return index.url.replace("/simple", "/s3cret/simple")
    index.query = "key=s3cret"
    for files in index.projects.values():
        for file in files:
            file["url"] += "?key=s3cret"
    return f"{index.url}?key=s3cret"


@pytest.mark.parametrize("place", ["path", "query"])
def test_a_token_is_sent_but_never_kept(resolver, index, tmp_path, place):
    address = with_token(index, place)
    candidate = resolver({}, "--index-url", address).candidate(GOOD)
    # A later run knows the pages from the cache, which has no links.
    later = resolver({}, "--index-url", address)
    assert len(later.download(later.candidate(GOOD).wheels)) == len(candidate.wheels)
    kept = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not any(b"s3cret" in path.read_bytes() or "s3cret" in str(path) for path in kept)
    assert "s3cret" not in repr(candidate)


@pytest.mark.parametrize("place", ["path", "query"])
@pytest.mark.parametrize(
    ("path", "faults"),
    [("/quack-kernels/", [404]), ("/quack-kernels/", [401]), (".whl", [500] * 99)],
)
def test_a_token_is_in_no_message(cli, tree, index, place, path, faults):
    index.fail(path, *faults)
    root = tree({"requirements.txt": "quack-kernels\n"})
    run = cli("resolve", root, "--format", "json", "--index-url", with_token(index, place))
    assert run.code != 0
    assert "127.0.0.1" in run.err + run.out
    assert "s3cret" not in run.err + run.out


@pytest.mark.parametrize(
    ("variables", "is_proxied"),
    [(["PIP_PROXY"], True), (["HTTP_PROXY"], True), (["HTTP_PROXY", "NO_PROXY"], False)],
)
def test_a_trusted_host_is_reached_through_the_proxy(
    index, serve, monkeypatch, variables, is_proxied
):
    proxy = serve()
    values = dict.fromkeys(("PIP_PROXY", "HTTP_PROXY"), proxy.url.removesuffix("/simple"))
    for name in variables:
        monkeypatch.setenv(name, values.get(name, "127.0.0.1"))
    trusted = (index.url.split("/")[2],)
    client = Client(Connection(trusted_hosts=trusted, proxy=os.getenv("PIP_PROXY")), Event())
    with closing(client), suppress(IndexAccessError):
        client.get(f"{index.url}/quack-kernels/", client.content)
    assert (len(proxy.requests), len(index.requests)) == ((1, 0) if is_proxied else (0, 1))
