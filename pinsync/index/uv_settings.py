"""What uv's variables, uv.toml files and tables in pyproject.toml say about indexes."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from pinsync.index.layer import Assignment, Index, Layer, flag, system_files, urls, user_folder
from pinsync.index.urls import as_url
from pinsync.model.errors import InputError


def uv_variables() -> Layer:
    def indexes(*variables: str) -> list[Index]:
        return [
            _typed(entry) for variable in variables for entry in os.getenv(variable, "").split()
        ]

    defaults = indexes("UV_DEFAULT_INDEX", "UV_INDEX_URL")
    return Layer(
        uv_indexes=(
            *(index._replace(is_default=True) for index in defaults),
            *indexes("UV_INDEX", "UV_EXTRA_INDEX_URL"),
        ),
        find_links=urls(os.getenv("UV_FIND_LINKS", "").split(","), Path.cwd()),
        strategy=os.getenv("UV_INDEX_STRATEGY") or None,
        offline=flag(os.getenv("UV_OFFLINE")),
        exclude_newer=os.getenv("UV_EXCLUDE_NEWER") or None,
        trusted_hosts=tuple(os.getenv("UV_INSECURE_HOST", "").split()),
        client_cert=os.getenv("SSL_CLIENT_CERT") or None,
        timeout=os.getenv("UV_HTTP_TIMEOUT") or None,
        retries=os.getenv("UV_HTTP_RETRIES") or None,
    )


def uv_files(root: Path, folder: Path) -> list[Layer]:
    """Strongest first, for uv run in `folder` of the repository at `root`."""
    paths = _settings_files(folder)
    tables = _project_tables(root, folder)
    layers = []
    for path, table in tables.items():
        # A workspace's root speaks for its members, and a uv.toml beside it speaks for both.
        rules = path == list(tables)[-1] and path.with_name("uv.toml") not in paths
        with _reading(path):
            own = _layers(table, path.parent) if rules else []
            own.append(Layer(assignments=_assignments(path, tables, root)))
        manifest = path.relative_to(root).as_posix()
        layers += [replace(layer, manifest=manifest, is_in_repository=True) for layer in own]
    for path in paths:
        with _reading(path):
            own = _layers(_load(path), path.parent)
        layers += [replace(layer, is_in_repository=path.is_relative_to(root)) for layer in own]
    return layers


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"uv's settings cannot be read: {error}", str(path)) from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError("uv's index settings have the wrong shape", str(path)) from None


def _load(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_bytes().decode("utf-8-sig"))


def _settings_files(folder: Path) -> list[Path]:
    if named := os.getenv("UV_CONFIG_FILE"):
        return [Path(named)]
    if flag(os.getenv("UV_NO_CONFIG")):
        return []
    levels = (
        [each / "uv.toml" for each in (folder, *folder.parents)],
        [user_folder() / "uv/uv.toml"],
        system_files("uv/uv.toml", "uv/uv.toml"),
    )
    firsts = (next((path for path in level if path.is_file()), None) for level in levels)
    return [path for path in firsts if path]


def _project_tables(root: Path, folder: Path) -> dict[Path, dict[str, Any]]:
    """The nearest [tool.uv], and then that of a workspace around it."""
    tables: dict[Path, dict[str, Any]] = {}
    for path in (each / "pyproject.toml" for each in (folder, *folder.parents)):
        if path.is_relative_to(root) and path.is_file():
            with _reading(path):
                table = dict(_load(path).get("tool", {}).get("uv", {}))
            if "workspace" in table:
                return tables | {path: table}
            if table and not tables:
                tables[path] = table
    return tables


def _assignments(
    path: Path, tables: Mapping[Path, Mapping[str, Any]], root: Path
) -> tuple[Assignment, ...]:
    named = {
        entry.get("name"): _entry(entry, each.parent)
        for each, table in reversed(list(tables.items()))
        for entry in reversed(table.get("index", ()))
    }
    origin = path.relative_to(root).as_posix()
    return tuple(
        Assignment(canonicalize_name(package), named[s["index"]], s.get("marker", ""), origin)
        for package, sources in tables[path].get("sources", {}).items()
        for s in (sources if isinstance(sources, list) else [sources])
        # The source for an extra or a group does not apply to the main list.
        if "index" in s and s["index"] in named and not s.keys() & {"extra", "group"}
    )


def _layers(table: Mapping[str, Any], base: Path) -> list[Layer]:
    return [_layer(part, base) for part in (table.get("pip", {}), table)]


def _layer(table: Mapping[str, Any], base: Path) -> Layer:
    return Layer(
        uv_indexes=(
            *(_entry(entry, base) for entry in table.get("index", ())),
            *(Index(url, is_default=True) for url in urls([table.get("index-url", "")], base)),
            *map(Index, urls(_strings(table, "extra-index-url"), base)),
        ),
        find_links=urls(_strings(table, "find-links"), base),
        no_index=table.get("no-index"),
        strategy=table.get("index-strategy"),
        offline=table.get("offline"),
        exclude_newer=_cutoff(table),
        exclude_newer_packages={
            canonicalize_name(name): str(value)
            for name, value in table.get("exclude-newer-package", {}).items()
        },
        trusted_hosts=_strings(table, "allow-insecure-host"),
    )


def _strings(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = table.get(key, ())
    return tuple(each.strip() for each in ([value] if isinstance(value, str) else value))


def _cutoff(table: Mapping[str, Any]) -> str | None:
    return str(table["exclude-newer"]) if "exclude-newer" in table else None


def _entry(entry: Mapping[str, Any], base: Path) -> Index:
    name = entry.get("name", "")
    return Index(
        _with_login(name, as_url(entry["url"], base)),
        name,
        is_default=bool(entry.get("default")),
        is_explicit=bool(entry.get("explicit")),
        is_flat=entry.get("format") == "flat",
        exclude_newer=_cutoff(entry),
        absent_statuses=tuple(map(int, entry.get("ignore-error-codes", ()))),
    )


def _typed(text: str) -> Index:
    """`URL`, `NAME=URL`, or the name of an index in the files."""
    if re.fullmatch(r"\w[\w.-]*", text) and not Path(text).exists():
        return Index("", text)
    named = re.fullmatch(r"([\w.-]+)=(.*)", text)
    name, location = named.groups() if named else ("", text)
    return Index(_with_login(name, as_url(location, Path.cwd())), name)


def _with_login(name: str, url: str) -> str:
    """The index's URL, with the credentials that uv's variables give for its name."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    user, password = (os.getenv(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if not name or not (user or password) or url.startswith("file:"):
        return url
    return re.sub(r"://([^/]*@)?", f"://{quote(user, '')}:{quote(password, '')}@", url, count=1)
