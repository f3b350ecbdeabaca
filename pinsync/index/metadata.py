"""What a release requires. A published file never changes, so the answer is kept for good."""

import hashlib

from pinsync.index.downloads import Reach, obtain
from pinsync.index.model import Metadata, Release, Wheel
from pinsync.index.store import Store, stamp
from pinsync.index.urls import local_path
from pinsync.model.errors import IndexAccessError


class UnstatedRequirements(IndexAccessError):
    """A source archive that tells what it needs only when it is built."""


def metadata_key(wheel: Wheel) -> str:
    if wheel.is_local and local_path(wheel.url).exists():
        return stamp(local_path(wheel.url))
    return wheel.sha256 or wheel.url


def read_metadata(release: Release, store: Store, reach: Reach) -> Metadata:
    file = release.wheel or release.source
    assert file is not None
    key = metadata_key(file)
    kept = store.read("metadata", key)
    if kept is None:
        if release.wheel:
            kept = _of_wheel(release, file, store, reach)
        else:
            # False is kept too, so that an archive that says nothing is fetched only once.
            kept = _of_source(file, reach) or False
        store.write("metadata", key, kept)
    if not kept:
        raise UnstatedRequirements(
            f"{file.filename} does not state its requirements, and source is never built"
        )
    return Metadata(*kept)


def _of_wheel(release: Release, wheel: Wheel, store: Store, reach: Reach) -> Metadata:
    from pinsync.index.archives import metadata_at, parse_metadata

    if not wheel.is_local and not store.wheel_path(wheel).exists():
        from pinsync.index.remote_metadata import fetch_metadata

        if content := fetch_metadata(release, wheel, *reach(wheel)):
            return parse_metadata(content)
    path = local_path(wheel.url) if wheel.is_local else obtain(wheel, store, reach)
    return parse_metadata(metadata_at(path, wheel))


def _of_source(source: Wheel, reach: Reach) -> Metadata | None:
    from pinsync.index.archives import source_metadata

    if source.is_local:
        try:
            content = local_path(source.url).read_bytes()
        except OSError as error:
            raise IndexAccessError(f"{source.filename} cannot be read: {error.strerror}") from None
    else:
        client, url = reach(source)
        content = client.get(url, client.content, {"Accept-Encoding": "identity"})
    if source.sha256 and hashlib.sha256(content).hexdigest() != source.sha256:
        raise IndexAccessError(f"{source.filename} does not have the sha256 that the index states")
    return source_metadata(content, source)
