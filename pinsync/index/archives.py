"""The stated requirements inside a wheel or a source archive. Nothing is built or run."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from packaging.utils import canonicalize_name

from pinsync.index.model import Metadata, Wheel
from pinsync.model.errors import IndexAccessError

_LARGEST_METADATA = 2**22
# Before these versions of the format, setuptools left requirements out of PKG-INFO.
_OLD_FORMATS = ("1.0", "1.1", "1.2", "2.0", "2.1")


def parse_metadata(content: bytes) -> Metadata:
    headers = _headers(content)
    requires = [" ".join(line.split()) for line in headers.get_all("Requires-Dist", [])]
    return Metadata(requires, headers.get("Requires-Python", ""))


def _headers(content: bytes) -> Message:
    # The description after the headers is most of the file.
    head = content.decode("utf-8-sig", errors="replace").partition("\n\n")[0]
    return HeaderParser().parsestr(head)


def is_metadata_of(wheel: Wheel, path: str) -> bool:
    """A wheel may also hold the metadata of packages that it vendors."""
    if not path.endswith(".dist-info/METADATA") or path.count("/") != 1:
        return False
    project = path.removesuffix(".dist-info/METADATA").rpartition("-")[0]
    return canonicalize_name(project) == wheel.name


def metadata_in(archive: zipfile.ZipFile, wheel: Wheel) -> bytes:
    for name in archive.namelist():
        if is_metadata_of(wheel, name):
            return archive.read(name)
    raise IndexAccessError(f"{wheel.filename} holds no metadata for {wheel.name}")


def metadata_at(path: Path, wheel: Wheel) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return metadata_in(archive, wheel)
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise IndexAccessError(f"{path} cannot be read as a wheel: {error}") from None


def source_metadata(content: bytes, source: Wheel) -> Metadata | None:
    """What its author's build recorded. None where only another build could tell."""
    try:
        files = dict(_metadata_files(content, source))
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error):
        return None
    if "PKG-INFO" not in files:
        return None
    metadata = parse_metadata(files["PKG-INFO"])
    if metadata.requires:
        return metadata
    if "egg-info/requires.txt" in files:
        listed = files["egg-info/requires.txt"].decode(errors="replace")
        return metadata._replace(requires=list(_egg_requirements(listed)))
    is_old = _headers(files["PKG-INFO"]).get("Metadata-Version") in _OLD_FORMATS
    return None if is_old and "egg-info/PKG-INFO" not in files else metadata


def _metadata_files(content: bytes, source: Wheel) -> Iterator[tuple[str, bytes]]:
    if source.filename.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            for info in zipped.infolist():
                if label := _label(info.filename, info.file_size, source.name):
                    yield label, zipped.read(info)
        return
    with tarfile.open(fileobj=io.BytesIO(content)) as packed:
        for entry in packed:
            label = _label(entry.name, entry.size, source.name) if entry.isfile() else None
            if label and (file := packed.extractfile(entry)):
                yield label, file.read()


def _label(path: str, size: int, package: str) -> str | None:
    """Which of the package's own metadata files a path is. Vendored packages have theirs too."""
    *folders, filename = path.removeprefix("./").split("/")
    if not folders or size > _LARGEST_METADATA or filename not in ("PKG-INFO", "requires.txt"):
        return None
    if len(folders) == 1:
        return filename
    is_own = canonicalize_name(folders[-1]) == f"{package}-egg-info"
    return f"egg-info/{filename}" if is_own else None


def _egg_requirements(text: str) -> Iterator[str]:
    """setuptools lists them under headings of the form `[extra:marker]`."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if heading := re.fullmatch(r"\[([^:]*):?(.*)\]", line):
            extra, marker = heading.groups()
            parts = [marker and f"({marker})", extra and f'extra == "{extra}"']
            condition = " and ".join(filter(None, parts))
        else:
            yield f"{line} ; {condition}" if condition else line
