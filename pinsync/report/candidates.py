"""The ranking that `resolve` prints."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from pinsync.model.pair import DSL
from pinsync.model.text import one_line
from pinsync.report.page import text_table, wrapped
from pinsync.resolve.options import Option, Ranking

_WHOSE = {"built-in": "the built-in kernels", "project": "your probes"}


def as_json(ranking: Ranking, changed: Sequence[str]) -> dict[str, Any]:
    ways = ranking.ways_out()
    return {
        "chosen": ranking.chosen.pins.packages if ranking.chosen else None,
        "current": ranking.current.packages,
        **{way: ways[way].packages if way in ways else None for way in ("forward", "back")},
        "candidates": [
            {
                "packages": option.pins.packages,
                "adds_cu13": option.pins.adds_cu13,
                "status": option.status,
                "reasons": option.reasons,
                "proven": option.is_proven,
                "proven_kernels": option.proven_kernels,
                "beside": option.beside,
            }
            for option in ranking.options
        ],
        "unread": [{"name": name, "reason": reason} for name, reason in ranking.unread.items()],
        "notes": ranking.notes,
        "changed": list(changed),
    }


def as_text(ranking: Ranking, changed: Sequence[str], next_step: str) -> str:
    lines = [*_table(ranking), ""]
    for name, reason in ranking.unread.items():
        lines += wrapped(f"Not taken into account: {name} ({reason})")
    for note in ranking.notes:
        lines += wrapped(f"Note: {note}")
    lines += _verdict(ranking)
    lines += [f"Changed {one_line(path)}" for path in changed]
    return "\n".join([*lines, *([one_line(next_step)] if next_step else [])])


def _table(ranking: Ranking) -> Iterator[str]:
    """Neighbours that lose for the same reasons share them."""
    heading = "DSL + QuACK" if DSL in ranking.current.names else "Compiler"
    rows = [(str(option.core), _status(ranking, option)) for option in ranking.options]
    lines = iter(text_table((heading, "status"), rows))
    yield next(lines)
    for (_, reasons), group in groupby(ranking.options, lambda o: (o.status, o.reasons)):
        for _ in group:
            yield next(lines)
        for reason in reasons:
            yield from wrapped(reason, "    - ")


def _status(ranking: Ranking, option: Option) -> str:
    labels: list[str] = [option.status]
    if option.core == ranking.current:
        labels.append("current")
    if whose := [_WHOSE[each] for each in option.proven_kernels]:
        labels.append(f"proven for {' and '.join(whose)}")
    return ", ".join(labels)


def _verdict(ranking: Ranking) -> Iterator[str]:
    for way, pair in ranking.ways_out().items():
        yield f"The way {way} from {ranking.current}: {pair}"
    if chosen := ranking.chosen:
        verb = "Keep" if ranking.is_today(chosen) and ranking.is_exact else "Chosen:"
        yield f"{verb} {chosen.core}{_beside(chosen)}"
    elif ranking.is_undecided:
        yield "Nothing is chosen, since a verification was inconclusive."
    else:
        yield "No pair fits."


def _beside(option: Option) -> str:
    others = " and ".join(f"{name} {version}" for name, version in option.beside.items())
    return f", with {others}" if others else ""
