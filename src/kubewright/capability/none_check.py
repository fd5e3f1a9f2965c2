"""Warning where a handler compares a view with None.

An absent object, list or map is a falsy view, so `container.security_context is None` is never true, and a
policy that tests it lets everything in. This follows types through the handler's source, and through the
functions that it calls. It speaks only where it knows the type.
"""

from __future__ import annotations

import ast
import inspect
import linecache
import warnings
from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from kubewright.capability.binding import AdmissionBinding, Binding, WatchBinding
from kubewright.model.shapes import ListShape, ObjectShape, Shape
from kubewright.model.view import Model, fields

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_VIEWS = {"object": "an object", "list": "a list", "map": "a map"}


class _Carrier(NamedTuple):
    """A request or a watch event, whose `object` has this shape."""

    shape: Shape


class _Value(NamedTuple):
    """`is_field` is true for what was read from a field, which is never None if it is a view."""

    shape: Shape
    is_field: bool = False


_Known = _Carrier | _Value | None
_Scope = dict[str, _Known]


def warn_of_none_comparisons(binding: Binding) -> None:
    """Issue a SyntaxWarning, at its file and line, for each such comparison in a handler or its filters."""
    shape = ObjectShape(binding.filter.view)
    reader = _Reader()
    carried = isinstance(binding, AdmissionBinding | WatchBinding)
    reader.call(binding.function, [_Carrier(shape) if carried else _Value(shape)])
    for predicate in binding.filter.predicates:
        reader.call(predicate, [_Value(shape)])
    for (file, line, text), what in reader.found.items():
        warnings.warn_explicit(
            f"{binding.id} compares {text} with None, but it is {what}, which is never None: an absent one "
            f"is falsy. Test a field inside it, or write `not {text}`",
            SyntaxWarning,
            file,
            line,
        )


@lru_cache(maxsize=8)
def _functions(file: str, version: tuple[int, int]) -> dict[int, list[_Function]]:
    """The functions of a file by the line on which their code starts. `version` only keys the cache."""
    linecache.checkcache(file)
    source = "".join(linecache.getlines(file))
    found: dict[int, list[_Function]] = {}
    try:
        tree = ast.parse(source if "None" in source else "")
    except (SyntaxError, ValueError):
        return found
    for node in ast.walk(tree):
        if isinstance(node, _Function):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found.setdefault(first.lineno, []).append(node)
    return found


class _Reader:
    def __init__(self) -> None:
        self.found: dict[tuple[str, int, str], str] = {}
        self._stack: list[FunctionType] = []

    def call(self, function: Any, arguments: list[_Known]) -> None:
        function = inspect.unwrap(function)
        if not isinstance(function, FunctionType) or function in self._stack or len(self._stack) > 4:
            return
        if (function.__module__ or "").startswith("kubewright."):
            return
        code = function.__code__
        try:
            status = Path(code.co_filename).stat()
        except OSError:
            return
        nodes = _functions(code.co_filename, (status.st_mtime_ns, status.st_size)).get(
            code.co_firstlineno, []
        )
        nodes = [node for node in nodes if getattr(node, "name", "<lambda>") == code.co_name]
        if len(nodes) != 1:
            return
        node = nodes[0]
        scope: _Scope = {}
        for index, parameter in enumerate([*node.args.posonlyargs, *node.args.args]):
            scope[parameter.arg] = arguments[index] if index < len(arguments) else None
        self._stack.append(function)
        for statement in node.body if isinstance(node.body, list) else [node.body]:
            self._visit(statement, scope)
        self._stack.pop()

    def _visit(self, node: ast.AST, scope: _Scope) -> _Known:
        """Report the comparisons within `node`, and give its type if that is known."""
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return scope.get(name)
            case ast.Name(id=name):
                scope[name] = None
            case ast.Attribute(value=value, attr=name):
                return _attribute(self._visit(value, scope), name)
            case ast.Subscript(value=value, slice=index):
                known = self._visit(value, scope)
                self._visit(index, scope)
                return known if isinstance(index, ast.Slice) else _item(known)
            case ast.Assign(targets=[target], value=value) | ast.NamedExpr(target=target, value=value):
                return self._assign(target, self._visit(value, scope), scope)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._visit(value, scope), scope)
            case ast.For() | ast.comprehension():
                self._loop(node, scope)
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() | ast.Eq() | ast.NotEq()]):
                self._compare(left, node.comparators[0], scope)
            case ast.Call():
                return self._invoke(node, scope)
            case _:
                self._descend(node, scope)
        return None

    def _descend(self, node: ast.AST, scope: _Scope) -> None:
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, _Function):
            scope = scope | {arg.arg: None for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        elif isinstance(node, _Comprehension):
            scope = dict(scope)
            children.sort(key=lambda child: not isinstance(child, ast.comprehension))
        for child in children:
            self._visit(child, scope)

    def _assign(self, target: ast.expr, known: _Known, scope: _Scope) -> _Known:
        if isinstance(target, ast.Name):
            # A name that has held something else may really be None: `found = None`, then a search.
            if isinstance(known, _Value) and scope.get(target.id, known) is None:
                known = _Value(known.shape)
            scope[target.id] = known
        else:
            self._visit(target, scope)
        return known

    def _loop(self, node: ast.For | ast.comprehension, scope: _Scope) -> None:
        match node.iter, node.target:
            case ast.Call(func=ast.Name(id="enumerate"), args=[items, *_]), ast.Tuple(elts=[_, target]):
                pass
            case items, target:
                pass
        self._assign(target, _item(self._visit(items, scope)), scope)
        for child in [*node.body, *node.orelse] if isinstance(node, ast.For) else node.ifs:
            self._visit(child, scope)

    def _compare(self, left: ast.expr, right: ast.expr, scope: _Scope) -> None:
        for operand, other in ((left, right), (right, left)):
            known = self._visit(operand, scope)
            is_none = isinstance(other, ast.Constant) and other.value is None
            if is_none and isinstance(known, _Value) and known.is_field and known.shape.type in _VIEWS:
                text = ast.unparse(operand.value if isinstance(operand, ast.NamedExpr) else operand)
                file = self._stack[-1].__code__.co_filename
                self.found[file, operand.lineno, text] = _VIEWS[known.shape.type]

    def _invoke(self, node: ast.Call, scope: _Scope) -> _Known:
        arguments = [self._visit(argument, scope) for argument in node.args]
        for keyword in node.keywords:
            self._visit(keyword.value, scope)
        namespace = self._stack[-1].__globals__
        called = None
        match node.func:
            case ast.Name(id=name) if name not in scope:
                called = namespace.get(name)
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if inspect.ismodule(namespace.get(owner)):
                called = getattr(namespace[owner], name, None)
            case ast.Attribute(value=value, attr="get" | "add" | "put"):
                return _item(self._visit(value, scope))
            case _:
                self._visit(node.func, scope)
        if not isinstance(called, FunctionType):
            return None
        if called.__module__ == "kubewright.api._workloads":
            return _workload_result(called.__name__)
        if any(arguments):
            self.call(called, arguments)
        return None


def _attribute(owner: _Known, name: str) -> _Known:
    if isinstance(owner, _Carrier):
        return _Value(owner.shape) if name in ("object", "old_object") else None
    if owner is None or owner.shape.type != "object":
        return None
    info = fields(owner.shape.model).get(name)
    return None if info is None else _Value(info.shape, is_field=True)


def _item(owner: _Known) -> _Known:
    return _Value(owner.shape.item) if isinstance(owner, _Value) and owner.shape.type == "list" else None


def _workload_result(function: str) -> _Known:
    from kubewright.api.core_v1 import Container, PodSpec, PodTemplateSpec

    if function == "containers":
        return _Value(ListShape(ObjectShape(Container)))
    models: dict[str, type[Model]] = {"pod_spec": PodSpec, "pod_template": PodTemplateSpec}
    return _Value(ObjectShape(models[function])) if function in models else None
