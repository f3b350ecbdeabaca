"""Which release is taken, and what is fetched to find out."""

import io
import os
import time
import zipfile

import pytest

from pinsync.index.zip_tail import entries_in
from pinsync.model.errors import IndexAccessError, ResolutionError
from pinsync.solve.demands import parse_needs
from pinsync.solve.model import Problem
from pinsync.solve.solver import solve
from pinsync.system.interpreter import other_platform, own_platform
from tests.support.index import build_wheel

LARGE = {"weights.bin": bytes(400_000)}


def solved(resolver, *lines):
    catalog = resolver.catalog
    return solve(Problem(parse_needs(lines, "here", catalog.platform)), catalog)


def picked(resolver, line):
    (wheel,) = solved(resolver, line).wheels
    return wheel.version


@pytest.fixture(params=["json", "html"])
def server(request, serve):
    return serve(api=request.param)


@pytest.fixture
def on(resolver, server):
    return lambda *words, **options: resolver({}, "--index-url", server.url, *words, **options)


def test_a_yanked_release_is_taken_only_when_pinned(on, server):
    server.add("a", "1")
    server.add("a", "2", yanked=True)
    assert (picked(on(), "a"), picked(on(), "a==2")) == ("1", "2")
    with pytest.raises(ResolutionError, match="every release of a >1 is yanked"):
        picked(on(), "a>1")


def test_a_pre_release_is_taken_only_when_asked_for_or_alone(on, server):
    server.add("a", "1")
    server.add("a", "2b1")
    assert [picked(on(), line) for line in ("a", "a>1", "a>=1b1")] == ["1", "2b1", "2b1"]


def test_requires_python_on_the_page_spares_reading_the_wheel(on, server):
    server.add("a", "1")
    server.add("a", "2", requires_python=">=3.99")
    assert picked(on(), "a") == "1"
    assert server.paths("a-2") == []
    with pytest.raises(ResolutionError, match=r"a 2 needs Python >=3.99"):
        picked(on(), "a==2")


def test_requires_python_in_a_folder_of_wheels(on, tmp_path):
    build_wheel(tmp_path / "links", "a", "1")
    build_wheel(tmp_path / "links", "a", "2", requires_python=">=3.99")
    opened = on("--find-links", tmp_path / "links")
    assert picked(opened, "a") == "1"
    with pytest.raises(ResolutionError, match=r"a 2 needs Python >=3.99; the target is Python 3"):
        picked(opened, "a==2")


def test_exclude_newer_takes_in_the_whole_day_and_no_undated_file(on, server):
    server.add("a", "1", uploaded="2026-08-01T12:00:00Z")
    server.add("a", "2", uploaded="2026-08-05T09:00:00.123456Z")
    server.add("a", "3", uploaded="2026-08-07T12:00:00Z")
    server.add("a", "4")
    assert picked(on("--exclude-newer", "2026-08-05"), "a") == "2"
    assert picked(on("--exclude-newer", "2026-08-05T08:00:00Z"), "a") == "1"


def test_the_wheel_fits_the_target_platform(on, server):
    fitting = server.add("a", "1", tag="cp312-cp312-manylinux2014_aarch64")
    server.add("a", "1")
    server.add("a", "2", tag="cp312-cp312-manylinux_2_34_aarch64")
    server.add("a", "3", tag="cp313-cp313-manylinux_2_28_aarch64")
    server.add("a", "4", tag="cp312-cp312-manylinux_2_28_x86_64")
    arm = other_platform(own_platform(), "3.12", "aarch64-manylinux_2_28")
    assert [wheel.filename for wheel in solved(on(platform=arm), "a").wheels] == [fitting]


def test_source_is_never_fetched(on, server):
    server.add("a", "1")
    server.add_file("a", "a-2.tar.gz", b"")
    assert picked(on(), "a") == "1"
    with pytest.raises(ResolutionError, match="source is never built"):
        picked(on(), "a==2")
    assert server.paths(".tar.gz") == []


def test_extras_markers_and_other_spellings(on, server):
    requires = ["B.b; extra == 'Fast_Path'", "c; extra == 'other'", "d; os_name == 'nt'"]
    server.add("a", "1", requires)
    server.add("b-b", "1")
    assert set(solved(on(), "A[fast-path]").releases) == {"a", "b-b"}


def test_metadata_comes_from_its_own_file_where_there_is_one(resolver, serve):
    server = serve(pep658=True)
    filename = server.add("a", "1", files=LARGE)
    picked(resolver({}, "--index-url", server.url), "a")
    assert server.paths("/files/") == [f"/files/{filename}.metadata"]


@pytest.mark.parametrize("is_promised", [False, True])
def test_metadata_comes_by_ranges_otherwise(resolver, serve, is_promised):
    server = serve(pep658=is_promised)
    server.add("a", "1", ["b"], files=LARGE)
    server.add("b", "1")
    server.pep658 = False
    opened = resolver({}, "--index-url", server.url)
    assert set(solved(opened, "a").releases) == {"a", "b"}
    assert opened.catalog.bytes_received < 100_000


def test_metadata_comes_from_the_wheel_as_a_last_resort_and_the_wheel_is_kept(resolver, serve):
    server = serve(ranges=False)
    server.add("a", "1", files=LARGE)
    opened = resolver({}, "--index-url", server.url)
    wheels = solved(opened, "a").wheels
    server.requests.clear()
    assert opened.download(wheels)[0].stat().st_size > 400_000
    assert server.requests == []


def test_pages_are_kept_briefly_and_metadata_for_good(on, server, tmp_path):
    server.add("a", "1")
    picked(on(), "a")
    server.add("a", "2")
    server.requests.clear()
    assert (picked(on(), "a"), server.requests) == ("1", [])
    for entry in (tmp_path / "cache").rglob("*.json"):
        os.utime(entry, (0, time.time() - 3600))
    assert picked(on(), "a<2") == "1"
    assert server.paths() == ["/simple/a/"]
    assert picked(on(), "a") == "2"


def test_a_damaged_cache_entry_is_fetched_again(on, server, tmp_path):
    server.add("a", "1")
    picked(on(), "a")
    for entry in (tmp_path / "cache").rglob("*.json"):
        entry.write_bytes(entry.read_bytes()[:5])
    assert picked(on(), "a") == "1"


def test_offline_installs_only_what_is_at_hand(on, server):
    server.add("a", "1")
    server.add("a", "2")
    online = on()
    picked(online, "a")
    online.download(solved(online, "a==1").wheels)
    server.requests.clear()
    assert picked(on("--offline"), "a") == "1"
    with pytest.raises(ResolutionError, match="offline"):
        picked(on("--offline"), "a==2")
    assert server.requests == []


def test_a_file_index_is_read_in_place_and_its_hashes_are_checked(resolver, tmp_path):
    wheel = build_wheel(tmp_path / "files", "a", "1+cpu")
    page = tmp_path / "simple/a/index.html"
    page.parent.mkdir(parents=True)
    link = '<a href="../../files/a-1%2Bcpu-py3-none-any.whl{}">a</a>'
    page.write_text(link.format(""))
    opened = resolver({}, "--offline", "--index-url", (tmp_path / "simple").as_uri())
    assert opened.download(solved(opened, "a").wheels) == [wheel]
    page.write_text(link.format("#sha256=" + "0" * 64))
    opened = resolver({}, "--offline", "--index-url", tmp_path / "simple")
    with pytest.raises(IndexAccessError, match="the index says 0000"):
        opened.download(solved(opened, "a").wheels)


def test_a_page_of_links(resolver, server, tmp_path):
    server.add("a", "1")
    assert picked(resolver({}, "--index-url", tmp_path, "--find-links", f"{server.url}/a/"), "a")


def test_a_remote_page_can_name_no_local_file_and_no_path(resolver, serve, tmp_path):
    server = serve()
    local = build_wheel(tmp_path, "a", "2")
    server.add("a", "1")
    server.add_file("a", local.name, b"", {"url": local.as_uri()})
    server.add_file("a", "../a-3-py3-none-any.whl", b"")
    assert picked(resolver({}, "--index-url", server.url), "a") == "1"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_one_file_is_read_from_the_end_of_a_directory(compression):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for number in range(500):
            archive.writestr(f"a/{number}.py", b"PK\1\2")
        archive.writestr("a-1.dist-info/METADATA", "Name: a\n" * 50)
    data = buffer.getvalue()
    [entry] = entries_in(data[-1000:], b"/METADATA")
    part = data[entry.start : entry.end]
    assert entry.unpack(part) == b"Name: a\n" * 50
    assert entry.unpack(part[:60]) is None
    assert entry._replace(crc=0).unpack(part) is None


@pytest.mark.parametrize("files_after", [0, 1000])
def test_metadata_is_found_wherever_the_directory_lists_it(resolver, serve, files_after):
    server = serve(pep658=False)
    own = "Metadata-Version: 2.1\nName: a\nVersion: 1\nRequires-Dist: b\n"
    files = {"a-1.dist-info/METADATA": own, "vendored-1.dist-info/METADATA": "Name: vendored\n"}
    files |= LARGE | {f"a/{number}.py": "" for number in range(files_after)}
    server.add("a", "1", ["b"], files=files)
    server.add("b", "1")
    opened = resolver({}, "--index-url", server.url)
    assert set(solved(opened, "a").releases) == {"a", "b"}
    assert opened.catalog.bytes_received < 200_000
