"""Work out what an expression in a Flyte 2 task stands for, without running the task.

Only `tailor()` and `override()` are called. Their arguments are computed where they are made of constants,
and reported as not seen where they are not.
"""

import ast
import builtins
import copy
import inspect
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from flyte.extend import TaskTemplate

from podtailor_flyte import TailorError, tailor
from podtailor_flyte._cli.preview.calls import Findings

# The classes of these packages only hold data, so an argument may construct them.
_DATA_PACKAGES = ("datetime", "flyte", "flyteplugins", "kubernetes", "podtailor_flyte")


class _NotConstant(Exception):
    """An expression has no value until the task runs."""


class Resolver:
    """Resolves the expressions of one function, whose syntax tree is `tree`."""

    def __init__(self, function: Any, tree: ast.AST, found: Findings) -> None:
        self._file, self._found = Path(function.__code__.co_filename).name, found
        self._outer = vars(builtins) | function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        self._locals = _local_variables(tree)
        self._tailored: dict[ast.Call, Any] = {}

    def place_of(self, node: Any) -> str:
        return f"{self._file}:{node.lineno}"

    def is_assigned(self, node: ast.AST) -> bool:
        """Return whether the expression is assigned to a local variable that never changes."""
        return node in self._locals.values()

    def named_by(self, node: ast.AST | None) -> Any:
        """Return the object that an expression names or tailors, or None. Nothing else is computed."""
        match node:
            case ast.Name(id=name):
                return self.named_by(self._locals[name]) if name in self._locals else self._outer.get(name)
            case ast.Attribute(value=base, attr=name):
                owner = self.named_by(base)
                with suppress(Exception):  # a property may raise anything
                    return getattr(owner, name)
            case ast.Call() if self.is_tailoring(node):
                if node not in self._tailored:
                    self._tailored[node] = self._tailor(node)
                return self._tailored[node]
        return None

    def is_tailoring(self, call: ast.Call) -> bool:
        """Return whether this is a call of `tailor()`, or of a task's `override()`."""
        if isinstance(call.func, ast.Attribute) and call.func.attr == "override":
            return isinstance(self.named_by(call.func.value), TaskTemplate)
        return self.named_by(call.func) is tailor

    def _tailor(self, call: ast.Call) -> Any:
        """Run a call of `tailor()` or `override()` with only its constant keywords, and return the task."""
        place = self.place_of(call)
        try:
            arguments = [self._constant(each) for each in call.args]
        except _NotConstant:
            self._found.unseen.append(f"the settings at {place}, whose task is chosen as the code runs")
            return None
        keywords: dict[str, Any] = {}
        unknown = []
        for each in call.keywords:
            try:
                value = self._constant(each.value)
                keywords.update({each.arg: value} if each.arg else value)
            except _NotConstant:
                unknown.append(ast.unparse(each))
        with warnings.catch_warnings(record=True) as caught:
            try:
                task = self.named_by(call.func)(*arguments, **keywords)
            except (TypeError, ValueError) as error:
                raise TailorError(f"{place}: {error}") from None
        self._found.warnings += (
            f"{place}: {each.message}" for each in caught if each.category is UserWarning
        )
        if unknown:
            self._found.unseen.append(f"{', '.join(unknown)} of {task.name} at {place}, known only in a run")
        return task

    def _constant(self, node: ast.expr | None) -> Any:
        """Return an expression's value, if it is made of literals, globals and objects that hold data."""
        match node:
            case ast.Name(id=name) if name in self._locals:
                return self._constant(self._locals[name])
            case ast.Name(id=name) if name in self._outer:
                return self._outer[name]
            case ast.Call() if task := self.named_by(node):
                return task
            case ast.Call(func=function) if not _only_holds_data(self.named_by(function)):
                raise _NotConstant
            case ast.Name() | None:
                raise _NotConstant
        values: dict[str, Any] = {}
        expression = ast.fix_missing_locations(ast.Expression(self._with_variables(node, values)))
        try:
            return eval(compile(expression, "<preview>", "eval"), values)
        except Exception:  # it awaits, or needs what only the task's pod has
            raise _NotConstant from None

    def _with_variables(self, node: Any, values: dict[str, Any]) -> Any:
        """Return a copy of the node with a variable for each name and call in it, and fill in `values`."""

        def replaced(part: Any) -> Any:
            if isinstance(part, list):
                return list(map(replaced, part))
            if isinstance(part, ast.Name | ast.Call):
                values[name := f"value{len(values)}"] = self._constant(part)
                return ast.Name(name, ast.Load())
            return self._with_variables(part, values) if isinstance(part, ast.AST) else part

        twin = copy.copy(node)
        for field, part in ast.iter_fields(node):
            setattr(twin, field, replaced(part))
        return twin


def _only_holds_data(function: Any) -> bool:
    module = getattr(function, "__module__", None) or ""
    if isinstance(function, type):
        return function in (dict, list, tuple, str, int, float) or module.partition(".")[0] in _DATA_PACKAGES
    return module == "flyte._resources"  # flyte.GPU(), flyte.TPU() and the like


def _local_variables(tree: ast.AST) -> dict[str, ast.expr | None]:
    """Return each local name, with its expression if it is assigned once and never changed."""
    writes: Counter[str] = Counter()
    assigned: dict[str, ast.expr | None] = {}
    changed = set()
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                assigned[name] = node.value
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                writes[name] += 1
            case ast.alias(name=name, asname=alias):
                writes[alias or name.partition(".")[0]] += 1
            case ast.Subscript(value=ast.Name(id=name)) | ast.Attribute(value=ast.Name(id=name)):
                method = getattr(node, "attr", "")
                if not isinstance(node.ctx, ast.Load) or hasattr(dict, method) or hasattr(list, method):
                    changed.add(name)
    return {
        name: assigned.get(name) if writes[name] == 1 and name not in changed else None for name in writes
    }
