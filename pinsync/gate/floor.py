"""The base's settings as the floor: what a change takes from them, and how to put it back."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pinsync.gate.base import Base
from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.model.probes import ProjectProbe
from pinsync.model.settings import Ignore, Settings
from pinsync.model.targets import spelled
from pinsync.repository.manifests.comments import read_ignores
from pinsync.repository.manifests.model import InlineIgnore
from pinsync.repository.manifests.text import Text
from pinsync.repository.project import Project


class Weakening(NamedTuple):
    """One thing that the base demanded, and that the change no longer does."""

    # Such as "removes the target sm_90".
    deed: str
    location: Location | None = None
    # False where the files are gone, so that the change cannot be judged as the base demanded.
    can_be_undone: bool = True
    # Whether the base demanded it only by having no settings at all.
    was_a_default: bool = False
    is_an_ignore: bool = False


class Floor:
    """Today's settings beside the base's."""

    def __init__(self, project: Project, base: Base) -> None:
        self._project = project
        self._base = base
        self._files = base.files
        self._now, self._then = project.settings, base.settings
        if self._now.policy != self._then.policy and not base.has_settings:
            # A library that adopts pinsync never had exact pins to give up.
            self._then = self._then._replace(policy=self._now.policy)
        self._new_inline_ignores = list(self._find_new_inline_ignores())

    def weakenings(self) -> list[Weakening]:
        return [
            *self._fewer_probes(),
            *self._fewer_targets(),
            *self._fewer_requirements(),
            *self._more_ignores(),
        ]

    def settings(self) -> Settings:
        """They demand all that today's or the base's do."""
        now, then = self._now, self._then
        require = dict(now.require)
        for target, level in then.require.items():
            require[target] = "ran" if require.get(target) == "ran" else level
        shares = dict(now.require_kernels)
        for compiler, share in then.require_kernels.items():
            shares[compiler] = max(share, shares.get(compiler, 0))
        restored = [each for each in self._removed_probes() if has_files(self._project.root, each)]
        return now._replace(
            policy="exact" if "exact" in (now.policy, then.policy) else "range",
            exclude=then.exclude if self._new_exclusions() else now.exclude,
            ignores=tuple(each for each in now.ignores if not self._is_new(each)),
            void_ignores=frozenset(each.location for each in self._new_inline_ignores),
            targets=_union(now.targets, then.targets),
            products=(*now.products, *self._lost_products()),
            named_targets=now.named_targets | then.named_targets,
            require=require,
            require_kernels=shares,
            cuda=then.cuda if self._dropped("cuda") else now.cuda,
            machines=then.machines if self._dropped("machines") else now.machines,
            same_machine=now.same_machine or then.same_machine,
            probes=(
                *map(self._restored, now.probes),
                *(each._replace(targets=_targets_of(each, then)) for each in restored),
            ),
        )

    def _fewer_probes(self) -> Iterator[Weakening]:
        for probe in self._removed_probes():
            what = f"the recording {probe.calls}" if probe.calls else f"probe {probe.name!r}"
            yield Weakening(f"removes {what}", None, has_files(self._project.root, probe))
        for probe in self._now.probes:
            if self._restored(probe).repeats != probe.repeats:
                yield Weakening(f"lets probe {probe.name!r} stop sooner", probe.location)

    def _fewer_targets(self) -> Iterator[Weakening]:
        now, then = self._now, self._then
        if lost := [target for target in then.targets if target not in now.targets]:
            deed = f"removes {', '.join(lost)} from the targets"
            yield Weakening(deed, was_a_default=not self._base.has_settings)
        products = self._lost_products()
        if gone := [spelled(target, name) for target, name in products if target not in lost]:
            yield Weakening(f"no longer rehearses as {', '.join(gone)}")
        if unnamed := sorted(then.named_targets.intersection(now.targets) - now.named_targets):
            yield Weakening(f"no longer names {', '.join(unnamed)} as a target")
        for probe in now.probes:
            wanted = self._restored(probe).targets
            kept = (*_targets_of(probe, now), *lost)
            if skipped := [target for target in wanted if target not in kept]:
                deed = f"takes probe {probe.name!r} off {', '.join(skipped)}"
                yield Weakening(deed, probe.location)
        for setting in ("cuda", "machines"):
            if dropped := self._dropped(setting):
                yield Weakening(f"removes {', '.join(dropped)} from `{setting}`")

    def _fewer_requirements(self) -> Iterator[Weakening]:
        now, then = self._now, self._then
        lowered = [
            target
            for target, level in then.require.items()
            if target in now.targets and now.require.get(target) not in (level, "ran")
        ]
        if lowered:
            yield Weakening(f"lowers `require` for {', '.join(lowered)}")
        for compiler, share in then.require_kernels.items():
            if now.require_kernels.get(compiler, 0) < share:
                yield Weakening(f"lowers `require-kernels` for {compiler} from {share:g}")
        if then.same_machine and not now.same_machine:
            yield Weakening("switches `same-machine` off")
        if (then.policy, now.policy) == ("exact", "range"):
            yield Weakening("no longer demands exact pins")

    def _more_ignores(self) -> Iterator[Weakening]:
        for ignore in filter(self._is_new, self._now.ignores):
            where = f" in {ignore.path}" if ignore.path else ""
            deed = f"ignores {ignore.rule or 'every rule'}{where}"
            yield Weakening(deed, ignore.location, is_an_ignore=True)
        for inline in self._new_inline_ignores:
            deed = f"ignores {', '.join(inline.rules) or 'every rule'}"
            yield Weakening(deed, inline.location, is_an_ignore=True)
        if excluded := self._new_exclusions():
            yield Weakening(f"excludes {', '.join(excluded)}")

    def _removed_probes(self) -> list[ProjectProbe]:
        return [each for each in self._then.probes if not counterpart(each, self._now)]

    def _lost_products(self) -> list[tuple[str, str]]:
        """Only the usual product may give way to another, which says more of the same GPU."""
        named = [(target, product) for target, product in self._then.products if product]
        return [each for each in named if each not in self._now.products]

    def _restored(self, probe: ProjectProbe) -> ProjectProbe:
        """With all the targets and parameter sets that it has today or had at the base."""
        targets = _targets_of(probe, self._now)
        old = counterpart(probe, self._then)
        if old is None:
            return probe._replace(targets=targets)
        stops_sooner = probe.repeats and not (old.repeats and old.repeats <= probe.repeats)
        return probe._replace(
            targets=_union(targets, _targets_of(old, self._then)),
            repeats=old.repeats if stops_sooner else probe.repeats,
        )

    def _dropped(self, setting: str) -> list[str]:
        """What a list loses while it gains nothing. An empty one leaves it to the manifests."""
        now, then = getattr(self._now, setting), getattr(self._then, setting)
        if not now or not set(now) < set(then):
            return []
        return [each for each in then if each not in now]

    def _new_exclusions(self) -> list[str]:
        return [each for each in self._now.exclude if each not in self._then.exclude]

    def _is_new(self, ignore: Ignore) -> bool:
        return not any(
            old.rule in (None, ignore.rule) and old.path in (None, ignore.path)
            for old in self._then.ignores
        )

    def _find_new_inline_ignores(self) -> Iterator[InlineIgnore]:
        manifests = self._project.repository.manifests
        by_path: dict[str, dict[InlineIgnore, None]] = {}
        inline = [ignore for manifest in manifests.values() for ignore in manifest.ignores]
        for ignore in (*inline, *self._project.code.ignores):
            by_path.setdefault(ignore.location.path, {})[ignore] = None
        for path, ignores in by_path.items():
            if path in self._files.paths:
                text = Text(path, self._files.old_text(self._files.old_path(path)))
                kind = manifests[path].kind if path in manifests else "script"
                yield from _unmatched(list(ignores), list(read_ignores(text, kind)))


def counterpart(probe: ProjectProbe, settings: Settings) -> ProjectProbe | None:
    """The same probe in other settings, where it may have another name."""
    by_name = [each for each in settings.probes if each.name == probe.name]
    renamed = [each for each in settings.probes if _selection(each) == _selection(probe)]
    return next(iter(by_name or renamed), None)


def _selection(probe: ProjectProbe) -> tuple[object, ...]:
    return probe.function, probe.pytest, probe.fa4, probe.calls


def _unmatched(now: list[InlineIgnore], then: list[InlineIgnore]) -> Iterator[InlineIgnore]:
    """Each old ignore accounts for one of the same rules: first for one on an unchanged line."""
    old_lines = {each.location.excerpt for each in then}
    old_rules = [set(each.rules) for each in then]
    for ignore in sorted(now, key=lambda each: each.location.excerpt not in old_lines):
        if set(ignore.rules) in old_rules:
            old_rules.remove(set(ignore.rules))
        else:
            yield ignore


def has_files(root: Path, probe: ProjectProbe) -> bool:
    from pinsync.evidence.sources import probe_files

    try:
        return bool(probe_files(root, probe))
    except InputError:
        return False


def _targets_of(probe: ProjectProbe, settings: Settings) -> tuple[str, ...]:
    return tuple(each for each in settings.targets if each in (probe.targets or settings.targets))


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
