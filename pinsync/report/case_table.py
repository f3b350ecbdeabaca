"""A verification's cases by its targets, short and narrow enough to read at a glance."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pinsync.evidence.wording import case_title
from pinsync.model.text import counted, one_line
from pinsync.model.verdicts import PASSES
from pinsync.report.page import WIDTH, Table, text_table
from pinsync.verify.results import Result

PROBLEMS = ("failed", "inconclusive")
_MOST_UNFOLDED = 8
_MOST_PROBLEM_ROWS = 20
_INDENT = "  "
_GAP = 2
_NARROWEST_NAME = 40


def case_table(results: Sequence[Result], verbose: bool) -> Table:
    """In a long table, a probe's cases that passed or are unsupported share a row."""
    targets = list(dict.fromkeys(result.conditions.place for result in results))
    by_case: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_case[result.name].append(result)
    if verbose or len(by_case) <= _MOST_UNFOLDED:
        return Table(["case", *targets], [_row(each, targets) for each in by_case.values()])

    problems: list[list[Result]] = []
    by_probe: dict[str, list[Result]] = defaultdict(list)
    for name, of_case in by_case.items():
        if any(result.outcome.verdict in PROBLEMS for result in of_case):
            problems.append(of_case)
        else:
            by_probe[name.partition("/")[0]] += of_case
    rows = [_row(each, targets, probe) for probe, each in by_probe.items()]
    rows += [_row(each, targets) for each in problems[:_MOST_PROBLEM_ROWS]]
    if rest := [result for each in problems[_MOST_PROBLEM_ROWS:] for result in each]:
        rows.append(_row(rest, targets, "others"))
    return Table(["case", *targets], rows)


def _row(results: Sequence[Result], targets: Sequence[str], label: str = "") -> list[str]:
    """`label` names the row if it has several cases."""
    cases = len({result.name for result in results})
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        verdicts[result.conditions.place][result.outcome.verdict] += 1
    name = case_title(results[0].name) if cases == 1 else f"{label} ({counted(cases, 'case')})"
    return [name, *(_cell(verdicts[target], is_folded=cases > 1) for target in targets)]


def _cell(verdicts: Counter[str], is_folded: bool) -> str:
    words = []
    for verdict in (*PROBLEMS, *sorted(PASSES, reverse=True)):
        if verdicts[verdict]:
            word = verdict.upper() if verdict in PROBLEMS else verdict
            words.append(f"{verdicts[verdict]} {word}" if is_folded else word)
    return ", ".join(words) or ("unsupported" if verdicts else "-")


def fitted(table: Table) -> Iterator[str]:
    """Long names lose their middle, and targets that do not fit go in a further table."""
    grid = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
    names, *columns = zip(*grid, strict=True)
    room = WIDTH - len(_INDENT)
    name_width = min(max(map(len, names)), _NARROWEST_NAME)
    groups: list[list[Sequence[str]]] = [[]]
    for column in columns:
        if groups[-1] and name_width + _width([*groups[-1], column]) > room:
            groups.append([])
        groups[-1].append(column)
    for number, group in enumerate(groups):
        shortened = [_shortened(name, max(name_width, room - _width(group))) for name in names]
        header, *rows = zip(shortened, *group, strict=True)
        if number:
            yield ""
        yield from (f"{_INDENT}{line}" for line in text_table(header, rows))


def _width(columns: Sequence[Sequence[str]]) -> int:
    return sum(_GAP + max(map(len, column)) for column in columns)


def _shortened(name: str, width: int) -> str:
    """The end, which names the test, matters most."""
    if len(name) <= width:
        return name
    head = width // 4
    return f"{name[:head]}...{name[head + 3 - width :]}"
