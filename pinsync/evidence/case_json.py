"""One case's result as JSON. What does not have the right shape raises ValueError or KeyError."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pinsync.evidence.model import Build, CaseResult, Launch, Stage
from pinsync.model.verdicts import PASSES

_T = TypeVar("_T")
_STORED_VERDICTS = (*PASSES, "failed", "unsupported")
_STAGES = (None, *get_args(Stage))


def case_fields(case: CaseResult) -> dict[str, Any]:
    """A result as JSON, without its empty fields."""
    fields = case._asdict()
    fields["builds"] = [build._asdict() for build in case.builds]
    fields["launches"] = [launch._asdict() for launch in case.launches]
    return {
        key: dict(sorted(value.items())) if isinstance(value, Mapping) else value
        for key, value in fields.items()
        if value
    }


def load_case(fields: dict[str, Any]) -> CaseResult:
    """The reverse of `case_fields`."""
    verdict, stage = expect(dict, fields)["verdict"], fields.get("stage")
    if verdict not in _STORED_VERDICTS:
        raise ValueError(f"{verdict!r} is not a verdict that is stored")
    if stage not in _STAGES:
        raise ValueError(f"{stage!r} is not a stage")
    figures = expect(dict, fields.get("figures", {}))
    if not all(isinstance(figure, int | float) for figure in figures.values()):
        raise ValueError(f"the figures {figures!r} are not all numbers")
    return CaseResult(
        verdict,
        stage,
        error=expect(str, fields.get("error", "")) or None,
        kernels=texts(fields.get("kernels", [])),
        figures=figures,
        definitions=texts(fields.get("definitions", [])),
        code=texts_by_name(fields.get("code", {})),
        reference=expect(str, fields.get("reference", "")) or None,
        inputs=texts_by_name(fields.get("inputs", {})),
        dependencies=texts_by_name(fields.get("dependencies", {})),
        gap=expect(str, fields.get("gap", "")) or None,
        builds=tuple(map(load_build, expect(list, fields.get("builds", [])))),
        launches=tuple(map(load_launch, expect(list, fields.get("launches", [])))),
        caught=texts(fields.get("caught", [])),
        left_out=texts(fields.get("left_out", [])),
        guessed=texts(fields.get("guessed", [])),
    )


def load_build(fields: object) -> Build:
    given = expect(dict, fields)
    defaults = Build._field_defaults.items()
    return Build(*(expect(type(empty), given.get(key) or empty) for key, empty in defaults))


def load_launch(fields: object) -> Launch:
    given = expect(dict, fields)
    grid, block, cluster = (
        tuple(expect(list, given.get(key) or [])) for key in ("grid", "block", "cluster")
    )
    kernel = expect(str, given.get("kernel", ""))
    return Launch(kernel, grid, block, cluster, expect(int, given.get("shared_bytes") or 0))


def texts(value: object) -> tuple[str, ...]:
    return tuple(expect(str, text) for text in expect(list, value))


def texts_by_name(value: object) -> dict[str, str]:
    return {name: expect(str, text) for name, text in expect(dict, value).items()}


def expect(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise ValueError(f"expected a {kind.__name__}, found {value!r:.60}")
    return value
