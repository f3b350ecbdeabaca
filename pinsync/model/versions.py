"""Holding releases to specifiers. A search asks the same questions often, so answers are kept."""

from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version


@cache
def parsed_version(text: str) -> Version:
    return Version(text)


@cache
def admitted(versions: tuple[str, ...], specifier: str) -> tuple[str, ...]:
    """Those that the specifier admits, pre-releases too, in their order."""
    if not specifier:
        return versions
    if specifier.startswith("==") and specifier[2:] in versions:
        return (specifier[2:],)
    texts = {parsed_version(text): text for text in versions}
    return tuple(texts[each] for each in SpecifierSet(specifier).filter(texts, prereleases=True))
