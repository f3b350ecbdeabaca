"""The options of pip and uv, and what they do to the versions that a command installs."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

# What pinsync follows, here or in the modules beside this one.
_FOLLOWED = """
    requirement requirements constraint constraints override overrides editable no-deps dry-run
    upgrade upgrade-package upgrade-strategy force-reinstall reinstall reinstall-package
    ignore-installed
"""
# These say where files come from or go, how they are built, or what is printed.
_HARMLESS = """
    abi active all-extras allow-insecure-host break-system-packages build-constraint
    build-constraints cache-dir cert check-build-dependencies client-cert color compile
    compile-bytecode config-file config-setting config-settings config-settings-package debug
    default-index dest dev directory disable-pip-version-check exact exists-action extra
    extra-index-url find-links group ignore-requires-python implementation index index-strategy
    index-url isolated keyring-provider link-mode log managed-python native-tls no-binary no-build
    no-build-isolation no-build-isolation-package no-cache no-cache-dir no-clean no-color
    no-compile no-config no-editable no-index no-input no-managed-python no-progress
    no-python-downloads no-sources no-sync no-verify-hashes no-warn-conflicts
    no-warn-script-location offline only-binary optional package platform pre prefer-binary prefix
    prerelease progress-bar project proxy python python-platform python-version quiet refresh
    refresh-package report require-hashes require-virtualenv resume-retries retries root
    root-user-action src strict system system-certs target timeout torch-backend trusted-host
    use-pep517 user verbose wheel-dir
"""
_KNOWN = frozenset(f"--{name}" for name in (_FOLLOWED + _HARMLESS).split())
_SWITCHES = {
    "U": "--upgrade",
    "I": "--ignore-installed",
    "n": "--no-cache",
    "q": "--quiet",
    "v": "--verbose",
}
_WITH_A_VALUE = {
    "C": "--config-settings",
    "P": "--upgrade-package",
    "b": "--build-constraints",
    "c": "--constraint",
    "d": "--dest",
    "e": "--editable",
    "f": "--find-links",
    "i": "--index-url",
    "p": "--python",
    "r": "--requirement",
    "t": "--target",
    "w": "--wheel-dir",
}
# A word with its quoted stretches and substitutions, or else the character that ends the command.
_WORD = re.compile(
    r"""(?P<word>(?:"[^"]*"|'[^']*'|\$\{\{.*?\}\}|\$\([^)]*\)|`[^`]*`|[^\s"'`|;&)#])+)|\S"""
)


class Options:
    """The options among the arguments of one install command."""

    def __init__(self, arguments: str, *, is_uv: bool) -> None:
        self._is_uv = is_uv
        # Each by its long name, with the word that would be its value.
        self._given = list(_options(list(_words(arguments))))
        self._names = {name for name, _ in self._given}

    def __contains__(self, name: str) -> bool:
        return name in self._names

    @property
    def unknown(self) -> str:
        """The first one whose effect pinsync does not know; empty if there is none."""
        return next((name for name, _ in self._given if name not in _KNOWN), "")

    @property
    def upgrades_named(self) -> bool:
        return "--upgrade" in self or self._reinstalls

    @property
    def upgrades_dependencies(self) -> bool:
        """pip's plain --upgrade leaves dependencies that fit alone, and uv's does not."""
        is_eager = self._is_uv or ("--upgrade-strategy", "eager") in self._given
        return self._reinstalls or ("--upgrade" in self and is_eager)

    @property
    def upgraded_packages(self) -> frozenset[str]:
        naming = ("--upgrade-package", "--reinstall-package")
        values = (value for name, value in self._given if name in naming)
        return frozenset(canonicalize_name(re.split(r"[^\w.-]", each)[0]) for each in values)

    @property
    def _reinstalls(self) -> bool:
        return bool(self._names & {"--force-reinstall", "--reinstall", "--ignore-installed"})


def _words(arguments: str) -> Iterator[str]:
    for match in _WORD.finditer(arguments):
        if not match["word"]:
            return
        yield re.sub(r"[\"']", "", match["word"])


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if option := re.fullmatch(r"(--[a-z][a-z\d-]*)(?:=(.*))?", word):
            yield _in_full(option[1]), option[2] or following
        elif re.match(r"-[A-Za-z]", word):
            yield from _short_options(word[1:], following)


def _in_full(option: str) -> str:
    """pip takes any beginning of a name that only one option has."""
    if option in _KNOWN:
        return option
    longer = [name for name in _KNOWN if name.startswith(option)]
    return longer[0] if len(longer) == 1 else option


def _short_options(letters: str, following: str) -> Iterator[tuple[str, str]]:
    for place, letter in enumerate(letters):
        if letter in _WITH_A_VALUE:
            yield _WITH_A_VALUE[letter], letters[place + 1 :] or following
            return
        yield _SWITCHES.get(letter, f"-{letter}"), ""
