"""One pass over a syntax tree, which notes each name with the circumstances of its evaluation."""

import ast
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pinsync.repository.code.compilers import passed_on
from pinsync.repository.code.imports import module_imported_by
from pinsync.repository.code.model import is_followed
from pinsync.repository.code.scopes import (
    Attempt,
    Binding,
    Handler,
    Scope,
    Test,
    last_word,
    unchain,
)

# Each test is carried to all the code after it, so further early exits are not taken for guards.
_MOST_TESTS = 100


class Context(NamedTuple):
    """When, and under which tests, a piece of code is evaluated."""

    scope: Scope
    # False in the body of a function or a loop.
    at_import: bool = True
    tests: tuple[Test, ...] = ()
    # What swallows an error here, and the `try` bodies that this lies in.
    handlers: tuple[Handler, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    # False for what only a type checker reads.
    is_evaluated: bool = True
    # The outermost function that this is in, and the class around that.
    function: str = ""
    owner: str = ""

    @property
    def is_sure_at_import(self) -> bool:
        return self.at_import and not any(test.encloses for test in self.tests)

    def given(self, question: ast.expr | Attempt, answer: bool, encloses: bool = True) -> "Context":
        if last_word(question) == "TYPE_CHECKING" or getattr(question, "value", None) is False:
            return self._replace(is_evaluated=self.is_evaluated and not answer)
        if not encloses and len(self.tests) >= _MOST_TESTS:
            return self
        return self._replace(tests=(*self.tests, Test(question, self.scope, answer, encloses)))

    def in_function(self, name: str) -> "Context":
        inside = Context(Scope(self.scope), False, self.tests, is_evaluated=self.is_evaluated)
        return inside._replace(function=self.function or self.owner + name)


class Reference(NamedTuple):
    """A name in the syntax tree, with its context."""

    node: ast.expr | ast.alias
    context: Context
    # For an import, the dotted name, with the dots of a relative one.
    imported: str = ""
    call: ast.Call | None = None
    # For an import, how many of the name's parts must be modules.
    module_parts: int = 0


class Assignment(NamedTuple):
    """An attribute that the file sets."""

    owner: ast.expr
    attribute: ast.expr
    # Where the statement ends, since what it reads comes first.
    line: int
    context: Context


class Walk:
    """Collects a syntax tree's references and bindings."""

    def __init__(self, tree: ast.Module) -> None:
        self.references: list[Reference] = []
        self.assigned: list[Assignment] = []
        self._last_line = 0
        self._lazy_annotations = False
        self._block(tree.body, Context(Scope()))

    def _visit(self, node: ast.AST, context: Context) -> None:
        _VISITORS.get(type(node), Walk._children)(self, node, context)

    def _children(self, node: ast.AST, context: Context) -> None:
        self._each(ast.iter_child_nodes(node), context)

    def _each(self, nodes: Iterable[ast.AST | None], context: Context) -> None:
        for node in nodes:
            if node is not None:
                self._visit(node, context)

    def _block(self, statements: list[ast.stmt], context: Context) -> None:
        for statement in statements:
            self._last_line = statement.end_lineno or 0
            if isinstance(statement, ast.Try | ast.TryStar):
                context = self._try(statement, context)
                continue
            self._visit(statement, context)
            if isinstance(statement, ast.If) and _leaves(statement.body[-1], context):
                context = context.given(statement.test, False, encloses=False)
            elif isinstance(statement, ast.Assert) and not context.at_import:
                context = context.given(statement.test, True, encloses=False)

    def _refer(self, reference: Reference) -> None:
        context = reference.context
        if context.is_evaluated:
            self.references.append(reference)
            if not reference.imported or is_followed(reference.imported):
                for attempt in context.attempts:
                    attempt.spelled.append((reference.imported or reference.node, context.scope))

    def _bind(self, name: str, value: str | ast.AST | None, context: Context) -> None:
        tests = (*context.tests, *(Test(each, context.scope, True) for each in context.attempts))
        scope = context.scope.module if name.startswith(".") else context.scope
        scope.bind(name, Binding(value, context.scope, tests, context.handlers))

    def _import(self, node: ast.Import, context: Context) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, alias.name if alias.asname else top, context)
            self._refer(Reference(alias, context, alias.name, None, alias.name.count(".") + 1))

    def _import_from(self, node: ast.ImportFrom, context: Context) -> None:
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
        for alias in node.names:
            name = (prefix + alias.name).removesuffix(".*")
            self._lazy_annotations |= name == "__future__.annotations"
            if alias.name == "*" and is_followed(name):
                context.scope.stars.append(name)
            self._bind(alias.asname or alias.name, passed_on(name), context)
            self._refer(Reference(alias, context, name or ".", None, prefix.count(".")))

    def _name(self, node: ast.Name, context: Context) -> None:
        if isinstance(node.ctx, ast.Load):
            self._refer(Reference(node, context))
        elif isinstance(node.ctx, ast.Store):
            self._bind(node.id, None, context)

    def _attribute(self, node: ast.Attribute, context: Context) -> None:
        if isinstance(node.ctx, ast.Load):
            self._dotted(node, context)
            return
        if isinstance(node.ctx, ast.Store):
            self._set(node.value, ast.Constant(node.attr), context)
        self._visit(node.value, context)

    def _set(self, owner: ast.expr, attribute: ast.expr, context: Context) -> None:
        if context.is_evaluated:
            self.assigned.append(Assignment(owner, attribute, self._last_line, context))

    def _dotted(self, node: ast.expr, context: Context, call: ast.Call | None = None) -> None:
        base, _ = unchain(node)
        if not isinstance(base, ast.Name):
            self._visit(base, context)
        if isinstance(base, ast.Name) or module_imported_by(base):
            self._refer(Reference(node, context, call=call))

    def _call(self, node: ast.Call, context: Context) -> None:
        if unchain(node)[1]:
            self._dotted(node, context)
            return
        self._dotted(node.func, context, node)
        word, module = last_word(node.func), module_imported_by(node)
        if module and word == "import_module":
            self._refer(Reference(node, context, module, None, module.count(".") + 1))
        elif word == "setattr" and len(node.args) == 3:
            self._set(node.args[0], node.args[1], context)
        self._each((*node.args, *(keyword.value for keyword in node.keywords)), context)

    def _assign_to(self, target: ast.expr, value: ast.expr | None, context: Context) -> None:
        match target, value:
            case ast.Name(name), _:
                self._bind(name, value, context)
            case (ast.Tuple(parts) | ast.List(parts), ast.Tuple(values) | ast.List(values)) if len(
                parts
            ) == len(values):
                for part, each in zip(parts, values, strict=True):
                    self._assign_to(part, each, context)
            case ast.Tuple(parts) | ast.List(parts), _:
                for part in parts:
                    self._assign_to(part, value and ast.Starred(value), context)
            case _:
                if isinstance(target, ast.Attribute):
                    self._bind(f".{target.attr}", value, context)
                self._visit(target, context)

    def _walrus(self, node: ast.NamedExpr, context: Context) -> None:
        self._visit(node.value, context)
        self._assign_to(node.target, node.value, context)

    def _assign(self, node: ast.Assign | ast.AnnAssign, context: Context) -> None:
        if node.value:
            self._visit(node.value, context)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self._assign_to(target, node.value, context)
        # The annotation of a local variable is never evaluated.
        is_local = not context.scope.is_class and context.scope is not context.scope.module
        if isinstance(node, ast.AnnAssign) and not (self._lazy_annotations or is_local):
            self._visit(node.annotation, context)

    def _function(self, node: ast.FunctionDef | ast.Lambda, context: Context) -> None:
        given = node.args
        every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
        parameters = list(filter(None, every))
        self._each((*given.defaults, *given.kw_defaults), context)
        inside = context.in_function(getattr(node, "name", "<lambda>"))
        defaults = _defaults(given)
        for parameter in parameters:
            inside.scope.bind(parameter.arg, Binding(defaults.get(parameter), context.scope))
        if isinstance(node, ast.Lambda):
            self._visit(node.body, inside)
            return
        if not self._lazy_annotations:
            self._each((*(each.annotation for each in parameters), node.returns), context)
        self._bind(node.name, node, context)
        self._each(node.decorator_list, context)
        self._block(node.body, _unless_skipped(node.decorator_list, inside))

    def _class(self, node: ast.ClassDef, context: Context) -> None:
        self._each((*node.decorator_list, *node.bases, *node.keywords), context)
        self._bind(node.name, None, context)
        inside = context._replace(scope=Scope(context.scope, is_class=True), owner=f"{node.name}.")
        self._block(node.body, inside)

    def _comprehension(self, node: ast.expr, context: Context) -> None:
        inside = context._replace(scope=Scope(context.scope), at_import=False)
        children = list(ast.iter_child_nodes(node))
        for number, loop in enumerate(c for c in children if isinstance(c, ast.comprehension)):
            self._visit(loop.iter, inside if number else context)
            self._each((loop.target, *loop.ifs), inside)
        self._each((c for c in children if isinstance(c, ast.expr)), inside)

    def _if(self, node: ast.If, context: Context) -> None:
        self._visit(node.test, context)
        self._block(node.body, context.given(node.test, True))
        self._block(node.orelse, context.given(node.test, False))

    def _if_expression(self, node: ast.IfExp, context: Context) -> None:
        self._visit(node.test, context)
        self._visit(node.body, context.given(node.test, True))
        self._visit(node.orelse, context.given(node.test, False))

    def _boolean(self, node: ast.BoolOp, context: Context) -> None:
        for value in node.values:
            self._visit(value, context)
            context = context.given(value, isinstance(node.op, ast.And))

    def _try(self, node: ast.Try | ast.TryStar, context: Context) -> Context:
        """Returns the context of what follows."""
        attempt = Attempt()
        swallowing = [each for each in node.handlers if not _rewords(each.body[-1])]
        handlers = (Handler(each.type, context.scope, each.lineno) for each in swallowing)
        inside = context._replace(
            handlers=(*context.handlers, *handlers), attempts=(*context.attempts, attempt)
        )
        self._block(node.body, inside)
        for handler in node.handlers:
            self._bind(handler.name or "", None, context)
            self._each([handler.type], context._replace(at_import=False))
            self._block(handler.body, context.given(attempt, False))
        self._block(node.orelse, context.given(attempt, True))
        self._block(node.finalbody, context)
        if swallowing and all(_leaves(each.body[-1], context) for each in swallowing):
            return context.given(attempt, True, encloses=False)
        return context

    def _with(self, node: ast.With, context: Context) -> None:
        self._each(node.items, context)
        for manager in (item.context_expr for item in node.items):
            if isinstance(manager, ast.Call) and last_word(manager.func) in ("suppress", "raises"):
                handlers = (Handler(each, context.scope, node.lineno) for each in manager.args)
                context = context._replace(handlers=(*context.handlers, *handlers))
        self._block(node.body, context)

    def _loop(self, node: ast.For | ast.While, context: Context) -> None:
        if isinstance(node, ast.While):
            self._visit(node.test, context)
        else:
            self._visit(node.iter, context)
            self._assign_to(node.target, ast.Starred(node.iter), context)
        for block in (node.body, node.orelse):
            self._block(block, context._replace(at_import=False))

    def _case(self, node: ast.match_case, context: Context) -> None:
        self._children(node, context._replace(at_import=False))

    def _global(self, node: ast.Global, context: Context) -> None:
        context.scope.declare_global(node.names)

    def _nothing(self, node: ast.AST, context: Context) -> None:
        pass


_VISITORS: dict[type, Callable[[Walk, Any, Context], None]] = {
    ast.Import: Walk._import,
    ast.ImportFrom: Walk._import_from,
    ast.Name: Walk._name,
    ast.Attribute: Walk._attribute,
    ast.Call: Walk._call,
    ast.ClassDef: Walk._class,
    ast.If: Walk._if,
    ast.IfExp: Walk._if_expression,
    ast.BoolOp: Walk._boolean,
    ast.match_case: Walk._case,
    ast.NamedExpr: Walk._walrus,
    ast.Global: Walk._global,
    **dict.fromkeys((ast.Assign, ast.AnnAssign), Walk._assign),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), Walk._function),
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), Walk._comprehension
    ),
    **dict.fromkeys((ast.With, ast.AsyncWith), Walk._with),
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), Walk._loop),
    **dict.fromkeys((ast.Constant, ast.Load), Walk._nothing),
}


def _defaults(given: ast.arguments) -> dict[ast.arg, ast.expr]:
    """Only those that are names, and so may be aliases."""
    positional = reversed([*given.posonlyargs, *given.args])
    pairs = (
        *zip(positional, reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    )
    return {name: value for name, value in pairs if isinstance(value, ast.Name | ast.Attribute)}


def _rewords(statement: ast.stmt) -> bool:
    """Whether a handler that ends so only gives the failure other words."""
    match statement:
        case ast.Raise(ast.Call(error)):
            return last_word(error) != "SkipTest"
        case ast.Expr(ast.Call(function)):
            return last_word(function) == "exit"
    return isinstance(statement, ast.Raise)


def _leaves(statement: ast.stmt, context: Context) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return last_word(statement.value.func) in ("skip", "skipTest")
    # A module that refuses an old release says nothing about a new one.
    refuses = isinstance(statement, ast.Raise) and not (context.at_import and _rewords(statement))
    return refuses or isinstance(statement, ast.Return | ast.Continue | ast.Break)


def _unless_skipped(decorators: list[ast.expr], context: Context) -> Context:
    for each in decorators:
        if isinstance(each, ast.Call) and each.args and last_word(each.func).startswith("skip"):
            context = context.given(each.args[0], last_word(each.func) == "skipUnless")
    return context
