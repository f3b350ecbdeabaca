"""What the tests around a piece of code say about the releases in which it runs."""

import ast
import re
from collections.abc import Iterable, Iterator

from pinsync.repository.code.model import ROOTS, Condition, is_followed
from pinsync.repository.code.scopes import Attempt, Binding, Scope, Test
from pinsync.repository.code.versions import meaning_of, questions_in

# No release has this name, so what needs it is never judged.
UNDECIDED: Condition = (("cutlass.?",), True)

_OURS = "(cutlass|cute|dsl|quack|triton|gluon)"
_RELEASE = r"(version|_ver\b|at_?least|older|newer|_[gl][te]_|(_v?|dsl)(4_?|0_)\d|triton\w*3)"
_VERSION_WORD = re.compile(rf"(?i)(?=.*{_OURS}).*{_RELEASE}")
_FEATURE_FLAG = re.compile(rf"(?i)_?(has|have)_(?!({_OURS}_?)+$)")
_COMPATIBILITY_FLAG = re.compile(
    r".*(compat\w*\.[A-Z_\d]+|[._](REQUIRES|NEEDS|SUPPORTS|LEGACY|NVVM|MLIR)(_[A-Z_\d]*)?)"
)
_DISTRIBUTION = re.compile(r"nvidia.cutlass.dsl|quack.kernels")


class Guards:
    """Turns the tests around a use into conditions on the stack."""

    def __init__(self) -> None:
        self._conditions: dict[Test, list[Condition]] = {}
        self._asking: dict[ast.AST, bool] = {}

    def conditions(self, test: Test) -> list[Condition]:
        """Empty where the test has nothing to do with releases."""
        if test not in self._conditions:
            self._conditions[test] = []
            self._conditions[test] = list(self._read(test))
        return self._conditions[test]

    def _read(self, test: Test) -> Iterable[Condition]:
        question, scope, answer, _ = test
        if isinstance(question, Attempt):
            return [(names, answer)] if (names := question.names) else []
        if parts := list(_parts(question, answer)):
            return [c for part, said in parts for c in self.conditions(Test(part, scope, said))]
        if name := _looked_up(question, scope):
            return [((name,), answer)]
        if questions := questions_in(question, scope):
            return [(questions, answer)]
        meaning, place = meaning_of(question, scope)
        if isinstance(question, ast.Call) and meaning is not question:
            return self.conditions(Test(meaning, place, answer))
        if isinstance(question, ast.Name) and (known := self._flag(question.id, scope, answer)):
            return known
        return [UNDECIDED] if self._asks_for_release(question, scope) else []

    def _flag(self, name: str, scope: Scope, answer: bool) -> list[Condition]:
        """For `FLAG = hasattr(...)`, and for a flag or an alias that a `try` sets."""
        bindings = scope.bindings(name)
        if len(bindings) == 1 and isinstance(bindings[0].value, ast.expr):
            return self.conditions(Test(bindings[0].value, bindings[0].scope, answer))
        if len(bindings) > 1 and (target := scope.target(name)):
            return [((target,), answer)]
        raised = [each for each in bindings if getattr(each.value, "value", None) is True]
        if len(raised) == 1 and len(found := self._around(raised[0])) == 1:
            names, exist = found[0]
            return found if found[0] == UNDECIDED else [(names, exist == answer)]
        return []

    def _around(self, binding: Binding) -> list[Condition]:
        return [each for test in binding.tests if test.encloses for each in self.conditions(test)]

    def _asks_for_release(self, tree: ast.AST, scope: Scope) -> bool:
        if tree not in self._asking:
            self._asking[tree] = False
            self._asking[tree] = any(self._is_clue(node, scope) for node in ast.walk(tree))
        return self._asking[tree]

    def _is_clue(self, node: ast.AST, scope: Scope) -> bool:
        match node:
            case ast.Name(id=word):
                return self._is_telling(word, scope.bindings(word))
            case ast.Attribute(attr=word):
                is_version = "version" in word.lower() and scope.resolve(node)
                return bool(is_version) or self._is_telling(word, scope.module.bindings(f".{word}"))
            case ast.Call(func=ast.Name(id=word) | ast.Attribute(attr=word), args=[first, *_]):
                inspects = word in ("hasattr", "signature", "getfullargspec", "dir", "vars")
                # As in `compare_version("triton", operator.ge, "3.0.0")`.
                compares = "version" in word.lower() and getattr(first, "value", None) in ROOTS
                return bool(
                    _looked_up(node, scope) or compares or (inspects and scope.resolve(first))
                )
            case ast.Constant(value=str(text)):
                return text == "__version__" or bool(_DISTRIBUTION.fullmatch(text))
            case ast.Try(body=[ast.ImportFrom(module=str(module)), *_]):
                return is_followed(module) and module not in ("cutlass", "triton")
        return False

    def _is_telling(self, word: str, bindings: list[Binding]) -> bool:
        return bool(_VERSION_WORD.match(word)) or any(map(self._depends_on_release, bindings))

    def _depends_on_release(self, binding: Binding) -> bool:
        value = binding.value
        if isinstance(value, str):
            # What another file decides can only be told by its name.
            word = value.rpartition(".")[2]
            return "version" in word.lower() if is_followed(value) else _is_flag(value, word)
        if isinstance(value, ast.Constant):
            return isinstance(value.value, bool) and bool(self._around(binding))
        return value is not None and self._asks_for_release(value, binding.scope)


def _is_flag(imported: str, word: str) -> bool:
    return bool(_FEATURE_FLAG.match(word) or _COMPATIBILITY_FLAG.fullmatch(imported))


def _parts(question: ast.expr, answer: bool) -> Iterator[tuple[ast.expr, bool]]:
    """The simpler questions whose answers follow from this one's."""
    match question:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            yield inner, not answer
        case ast.BoolOp(op=op, values=values) if isinstance(op, ast.And) == answer:
            yield from ((value, answer) for value in values)
        case ast.Compare(left=inner, ops=[op], comparators=[ast.Constant(value=None)]):
            yield inner, answer == isinstance(op, ast.IsNot | ast.NotEq)
        case ast.Call(func=ast.Name(id="const_expr") | ast.Attribute(attr="const_expr"), args=[x]):
            yield x, answer


def _looked_up(node: ast.AST, scope: Scope) -> str | None:
    """The name whose existence a call asks about."""
    match node:
        case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(word))]) | ast.Call(
            ast.Name("getattr"), [owner, ast.Constant(str(word)), ast.Constant(None | False)]
        ):
            return (name := scope.resolve(owner)) and f"{name}.{word}"
        case ast.Call(
            ast.Name("find_spec") | ast.Attribute(_, "find_spec"), [ast.Constant(str(n))]
        ):
            return n if is_followed(n) else None
    return None
