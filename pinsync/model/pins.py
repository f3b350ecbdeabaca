"""Exact versions of some members: what `pin` writes, and what `--pair` asks for."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from packaging.version import InvalidVersion, Version

from pinsync.model.errors import InputError
from pinsync.model.members import compilers, shipped_members
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK

_NAMED = re.compile(r"(?P<name>[A-Za-z0-9][\w.-]*)(?P<extra>\[cu13\])?\s*==\s*(?P<version>\S+)")
_SPELLINGS = "write DSL,QUACK such as 4.6.2,0.6.4, the DSL alone, or NAME==VERSION"


class Pins(NamedTuple):
    """A version for each of some members. A member that is not named is left as it is."""

    # The pair comes first, so that pins sort by it. QuACK is ABSENT where it is ruled out.
    items: tuple[tuple[str, Version], ...] = ()
    # Whether the DSL is to get its cu13 extra, where it lacks it.
    adds_cu13: bool = False

    @classmethod
    def of(cls, versions: Mapping[str, str | Version]) -> Self:
        names = sorted(versions, key=lambda name: (name not in PAIR, name))
        return cls(tuple((name, Version(str(versions[name]))) for name in names))

    @classmethod
    def of_pair(cls, dsl: Version, quack: Version) -> Self:
        return cls(((DSL, dsl), (QUACK, quack)))

    @classmethod
    def core_of(cls, versions: Mapping[str, str | Version]) -> Self:
        """The members that name a stack: its pair, or its compilers if it has no DSL."""
        if DSL in versions:
            return cls.of({DSL: versions[DSL], QUACK: versions.get(QUACK, ABSENT)})
        return cls.of({name: versions[name] for name in (QUACK, *compilers()) if name in versions})

    @classmethod
    def parse(cls, text: str) -> Self:
        """Bare versions are the DSL's and then QuACK's, and `none` rules QuACK out."""
        versions: dict[str, Version] = {}
        unnamed, adds_cu13 = list(PAIR), False
        for word in (word.strip() for word in text.split(",")):
            if named := _NAMED.fullmatch(word):
                name, version = re.sub(r"[-_.]+", "-", named["name"]).lower(), named["version"]
                if named["extra"] and name != DSL:
                    raise InputError(f"{word!r}: only {DSL} takes the extra [cu13] here")
                adds_cu13 |= bool(named["extra"])
            elif unnamed:
                name, version = unnamed.pop(0), word
            else:
                raise InputError(f"{text!r} is not a pair or a list of pins; {_SPELLINGS}")
            if name in versions:
                raise InputError(f"{text!r} gives {name} twice")
            try:
                is_ruled_out = name == QUACK and version.lower() == "none"
                versions[name] = ABSENT if is_ruled_out else Version(version)
            except InvalidVersion:
                raise InputError(
                    f"{text!r} is not a pair or a list of pins; {_SPELLINGS}"
                ) from None
        return cls.of(versions)._replace(adds_cu13=adds_cu13)

    @property
    def versions(self) -> dict[str, Version]:
        """Of the members that are to be there."""
        return {name: version for name, version in self.items if version != ABSENT}

    @property
    def packages(self) -> dict[str, str]:
        return {name: str(version) for name, version in self.versions.items()}

    @property
    def names(self) -> list[str]:
        """All that they speak of, a QuACK that is ruled out too."""
        return [name for name, _ in self.items]

    @property
    def dsl(self) -> Version:
        return self.versions.get(DSL, ABSENT)

    @property
    def quack(self) -> Version:
        return self.versions.get(QUACK, ABSENT)

    @property
    def lead(self) -> Version:
        """Of a core's first compiler, which is the DSL if it has that."""
        return self.items[0][1]

    @property
    def core(self) -> "Pins":
        return Pins.core_of(self.versions)

    def updated(self, other: "Pins") -> "Pins":
        merged = Pins.of(dict(self.items) | dict(other.items))
        return merged._replace(adds_cu13=self.adds_cu13 or other.adds_cu13)

    def are_met_by(self, versions: Mapping[str, str]) -> bool:
        return all(
            (Version(versions[name]) if name in versions else ABSENT) == version
            for name, version in self.items
        )

    @property
    def argument(self) -> str:
        """As one word of a command line."""
        words = []
        for name, version in self.items:
            text = "none" if version == ABSENT else str(version)
            extra = "[cu13]" if name == DSL and self.adds_cu13 else ""
            words.append(text if self._is_spelled_bare(name) else f"{name}{extra}=={text}")
        return ",".join(words)

    def __str__(self) -> str:
        """Such as "4.8.0 + 0.6.5", "4.8.0 alone" or "Triton 3.6.0"."""
        words = []
        for name, version in self.versions.items():
            member = shipped_members().get(name)
            is_bare = name in PAIR and ABSENT not in (self.dsl, self.quack)
            words.append(
                str(version) if is_bare else f"{member.title if member else name} {version}"
            )
        is_alone = self.names == list(PAIR) and self.quack == ABSENT
        text = f"{self.dsl} alone" if is_alone else " + ".join(words)
        return f"{text} with cu13" if self.adds_cu13 else text

    def _is_spelled_bare(self, name: str) -> bool:
        return name in PAIR and DSL in self.names and not self.adds_cu13


def refuse_strangers(pins: Pins, known: Collection[str]) -> None:
    for name in pins.names:
        if name not in known:
            raise InputError(
                f"{name} is no member of the stack; there are {', '.join(known)}, "
                "and the setting `members` adds others"
            )
