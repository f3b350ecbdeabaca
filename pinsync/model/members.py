"""The members of a stack. constraints/members.toml is the one list of them."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

import toml_rs

from pinsync.model.shipped import SHIPPED


class Member(NamedTuple):
    """A package of the stack."""

    name: str
    title: str
    modules: Sequence[str] = ()
    # Globs of the built-in cases that need it.
    cases: Sequence[str] = ()
    # The group that it leads, and the other wheels in that group.
    group: str | None = None
    siblings: Sequence[str] = ()
    # Whether it compiles kernels. One compiler is enough to make a stack.
    compiler: bool = False
    # Whether it builds every kernel with NVIDIA's CUDA compiler.
    needs_nvcc: bool = False
    # Whether nearly every project installs it, whatever its kernels are written in.
    everywhere: bool = False
    # Whether the base interpreter supplies it, so that no verification can choose its version.
    from_base: bool = False

    @property
    def import_case(self) -> str:
        return f"import/{self.title.lower().replace(' ', '-')}"

    @property
    def is_in_every_case(self) -> bool:
        return "*" in self.cases

    @property
    def shapes_kernels(self) -> bool:
        """Whether another release of it could make a proof of the kernels void."""
        return bool(self.cases) or self.compiler or self.from_base

    def owns(self, case: str) -> bool:
        """Whether a built-in case is about this member in particular."""
        globs = (glob for glob in self.cases if glob != "*")
        return case == self.import_case or any(fnmatchcase(case, glob) for glob in globs)


class CudaCompiler(NamedTuple):
    """The wheels that make a working nvcc."""

    series: str
    wheels: Sequence[str]
    headers: Sequence[str]


@cache
def _members_file() -> dict[str, Any]:
    return toml_rs.loads((SHIPPED / "members.toml").read_text("utf-8"))


@cache
def shipped_members() -> dict[str, Member]:
    return {name: Member(name, **fields) for name, fields in _members_file()["members"].items()}


@cache
def compilers() -> tuple[str, ...]:
    return tuple(member.name for member in shipped_members().values() if member.compiler)


def cuda_compiler() -> CudaCompiler:
    return CudaCompiler(**_members_file()["cuda_compiler"])


def needs_nvcc(packages: Collection[str]) -> bool:
    return any(each.needs_nvcc and each.name in packages for each in shipped_members().values())


def frameworks() -> list[str]:
    """Not members, but followed to the members that they bring."""
    return list(_members_file()["frameworks"])
