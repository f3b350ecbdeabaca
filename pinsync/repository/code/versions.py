"""Tests of a package's version in Python code, and their answers for a given release.

A question is text, so that it can stand among the names of a condition: "ROOT FORM OPERATOR VALUE".
The form is what the code compares: `text`, `version`, or a slice of the numbers such as `0:2`.
"""

import ast
import operator
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.knowledge.names import PACKAGE_OF
from pinsync.repository.code.scopes import Scope, last_word

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Eq": operator.eq,
    "NotEq": operator.ne,
}
_MIRRORED = {"Lt": "Gt", "LtE": "GtE", "Gt": "Lt", "GtE": "LtE", "Eq": "Eq", "NotEq": "NotEq"}
_PARSERS = ("Version", "parse", "parse_version")
_PARTS = {"major": "0:1", "minor": "1:2", "micro": "2:3"}
_MOST_STEPS = 8


class _Installed(NamedTuple):
    """An expression that gives the installed version, in some form."""

    root: str
    form: str


class _Literal(NamedTuple):
    form: str
    text: str


def is_question(name: str) -> bool:
    return " " in name


def root_of(name: str) -> str:
    """Of a question, or of a dotted name."""
    return re.split(r"[ .]", name, maxsplit=1)[0]


def answer(question: str, release: str) -> bool | None:
    """None where the code's own comparison would raise."""
    _, form, relation, value = question.split(" ", 3)
    try:
        if relation == "startswith":
            return release.startswith(tuple(value.split("|")))
        if relation == "In":
            return SpecifierSet(value).contains(release, prereleases=True)
        compare = _COMPARISONS[relation]
        if form == "text":
            return compare(release, value)
        if form == "version":
            return compare(Version(release), Version(value))
        start, stop = map(int, form.split(":"))
        return compare(Version(release).release[start:stop], tuple(map(int, value.split("."))))
    except ValueError:
        return None


def questions_in(test: ast.expr, scope: Scope) -> tuple[str, ...]:
    """Those that must all hold for the test to. Empty if it is no plain test of a version."""
    match test:
        case ast.Call(ast.Attribute(subject, "startswith"), [starts]):
            installed = _installed(subject, scope)
            words = starts.elts if isinstance(starts, ast.Tuple) else [starts]
            texts = [each.text for word in words if (each := _literal(word, scope))]
            if installed and installed.form == "text" and len(texts) == len(words):
                return (f"{installed.root} text startswith {'|'.join(texts)}",)
        case ast.Compare(left, relations, others):
            pairs = zip(pairwise([left, *others]), relations, strict=True)
            found = [
                _comparison(a, type(relation).__name__, b, scope) for (a, b), relation in pairs
            ]
            return tuple(found) if all(found) else ()
    return ()


def _comparison(left: ast.expr, relation: str, right: ast.expr, scope: Scope) -> str:
    installed, literal = _installed(left, scope), _literal(right, scope)
    if not installed and relation in _MIRRORED:
        installed, literal = _installed(right, scope), _literal(left, scope)
        relation = _MIRRORED[relation]
    if not (installed and literal):
        return ""
    if literal.form == "range":
        fits = relation == "In" and installed.form in ("text", "version")
    else:
        form = "numbers" if installed.form[0].isdigit() else installed.form
        fits = relation in _COMPARISONS and form == literal.form
    return f"{installed.root} {installed.form} {relation} {literal.text}" if fits else ""


def _literal(node: ast.expr, scope: Scope) -> _Literal | None:
    match meaning_of(node, scope)[0]:
        case ast.Constant(str(text)):
            return _Literal("text", text)
        case ast.Constant(int(number)):
            return _Literal("numbers", str(number))
        case ast.Tuple(parts) if all(type(getattr(p, "value", None)) is int for p in parts):
            return _Literal("numbers", ".".join(map(ast.unparse, parts)))
        case ast.Call(parser, [ast.Constant(str(text))]) if last_word(parser) in _PARSERS:
            return _Literal("version", text)
        case ast.Call(parser, [ast.Constant(str(text))]) if last_word(parser) == "SpecifierSet":
            return _Literal("range", text)
    return None


def _installed(node: ast.expr, scope: Scope, steps: int = _MOST_STEPS) -> _Installed | None:
    node, scope = meaning_of(node, scope)
    root, _, attribute = (scope.resolve(node) or "").partition(".")
    if attribute == "__version__":
        return _Installed(root, "text")
    match node:
        case ast.Call(reader, [ast.Constant(str(name))]) if last_word(reader) == "version":
            package = re.sub(r"[-_.]+", "-", name).lower()
            roots = (root for root, each in PACKAGE_OF.items() if each == package)
            return next((_Installed(root, "text") for root in roots), None)
        case ast.Call(ast.Name("getattr"), [module, ast.Constant("__version__"), *_]):
            root = scope.resolve(module) or ""
            return _Installed(root, "text") if root in PACKAGE_OF else None
    inner, change = _conversion(node)
    before = _installed(inner, scope, steps - 1) if inner and steps else None
    form = before and _converted(before.form, change)
    return before._replace(form=form) if before and form else None


def _conversion(node: ast.expr) -> tuple[ast.expr | None, str]:
    """The expression that a node converts, and how."""
    match node:
        case ast.Call(parser, [inner]) if last_word(parser) in _PARSERS:
            return inner, "parse"
        case ast.Call(ast.Attribute(inner, "split"), [ast.Constant(".")]):
            return inner, "split"
        case ast.Call(ast.Name("tuple"), [ast.Call(ast.Name("map"), [ast.Name("int"), inner])]):
            return inner, "int"
        case ast.Call(
            ast.Name("tuple"),
            [
                ast.GeneratorExp(
                    ast.Call(ast.Name("int"), [ast.Name()]), [ast.comprehension(_, inner)]
                )
            ],
        ):
            return inner, "int"
        case ast.Subscript(inner, ast.Slice(None, ast.Constant(int(stop)), None)):
            return inner, f"0:{stop}"
        case ast.Attribute(inner, word):
            return inner, word
    return None, ""


def _converted(form: str, change: str) -> str | None:
    """`words0:9` stands for the parts of the text, before they are made numbers."""
    if form == "text":
        return {"parse": "version", "split": "words0:9"}.get(change)
    if form == "version":
        return "0:9" if change == "release" else _PARTS.get(change)
    if form.startswith("words") and change == "int":
        return form.removeprefix("words")
    if form.endswith("0:9") and change.startswith("0:"):
        return form.removesuffix("0:9") + change
    return None


def meaning_of(node: ast.expr, scope: Scope) -> tuple[ast.expr, Scope]:
    """Through names that are bound once, and functions that take nothing and only return."""
    for _ in range(_MOST_STEPS):
        is_call = isinstance(node, ast.Call) and not (node.args or node.keywords)
        name = node.func if isinstance(node, ast.Call) and is_call else node
        bindings = scope.bindings(name.id) if isinstance(name, ast.Name) else []
        if len(bindings) != 1:
            break
        value, place = bindings[0].value, bindings[0].scope
        if is_call and isinstance(value, ast.FunctionDef) and (returned := _returned(value)):
            node, scope = returned, place
        elif not is_call and isinstance(value, ast.expr):
            node, scope = value, place
        else:
            break
    return node, scope


def _returned(function: ast.FunctionDef) -> ast.expr | None:
    body = function.body[1:] if ast.get_docstring(function) else function.body
    is_plain = len(body) == 1 and not function.args.args
    return body[0].value if is_plain and isinstance(body[0], ast.Return) else None
