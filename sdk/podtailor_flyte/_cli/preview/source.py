"""Search a Flyte 2 task's source for the tasks that it names, and the `tailor()` and `override()` on them."""

import ast
import functools
import inspect
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from flyte.extend import TaskTemplate
from flyte.remote._task import LazyEntity

from podtailor_flyte._cli.preview.calls import Findings
from podtailor_flyte._cli.preview.resolver import Resolver

_INSTALLED = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]


def place_of(task: Any) -> str:
    """Return the file and line where a task is defined, or its name if it has no function."""
    if not inspect.isfunction(function := inspect.unwrap(getattr(task, "func", task))):
        return str(task.name)
    return f"{Path(function.__code__.co_filename).name}:{function.__code__.co_firstlineno}"


class SourceReader:
    """Reads each function once, and notes in `found` what it can't work out."""

    def __init__(self, found: Findings) -> None:
        self._found = found
        self._read: set[Callable[..., Any]] = set()

    def tasks_named_in(self, function: Callable[..., Any]) -> Iterator[tuple[Any, str]]:
        """Yield each task that a function or its helpers name, as tailored there, and the file and line."""
        if not inspect.isfunction(function := inspect.unwrap(function)) or function in self._read:
            return
        self._read.add(function)
        try:
            tree = _syntax_tree(function)
        except (OSError, SyntaxError):
            self._found.unseen.append(f"the tasks that {function.__name__} calls: its source can't be read")
            return
        resolver = Resolver(function, tree, self._found)
        for named, node in _objects_named(tree, resolver):
            if isinstance(named, TaskTemplate):
                yield named, resolver.place_of(node)
            elif isinstance(named, LazyEntity):
                self._found.add_reference(named.name)
            elif _is_authors_function(named):
                yield from self.tasks_named_in(named)


def _syntax_tree(function: Callable[..., Any]) -> ast.AST:
    """Return the function's definition without its decorators, with the line numbers of its file."""
    lines, first = inspect.getsourcelines(function)
    is_indented = lines[0][0].isspace()
    tree = ast.parse("if True:\n" * is_indented + "".join(lines))
    ast.increment_lineno(tree, first - 1 - is_indented)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.decorator_list = []
            return node
    return tree  # a lambda's line


def _objects_named(node: ast.AST, resolver: Resolver) -> Iterator[tuple[Any, ast.AST]]:
    """Yield each task, function or other object that the code reads, and the expression that names it."""
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return
    named = resolver.named_by(node)
    if isinstance(named, TaskTemplate):
        if not resolver.is_assigned(node):  # then it counts where the variable is used
            yield named, node
        # The task that gets tailored is not itself called, but an argument may call another.
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        parts: Any = (call.func for call in calls if not resolver.is_tailoring(call))
    elif isinstance(node, ast.Attribute) and isinstance(resolver.named_by(node.value), TaskTemplate):
        parts = [node.value] if node.attr == "aio" else []  # `train.name` and `train.forward()` make no pod
    else:
        yield from ((item, node) for item in _items(named))
        parts = ast.iter_child_nodes(node)
    for part in parts:
        yield from _objects_named(part, resolver)


def _items(value: Any) -> list[Any]:
    """Return what a global list, dict or partial holds, since the code may call a task through it."""
    if isinstance(value, functools.partial):
        return [value.func]
    if type(value) is dict:
        return list(value.values())
    return list(value) if type(value) in (list, tuple) else [value]


def _is_authors_function(value: Any) -> bool:
    if not inspect.isfunction(function := inspect.unwrap(value) if inspect.isfunction(value) else None):
        return False
    file = Path(function.__code__.co_filename)
    return not str(function.__module__).startswith("podtailor_flyte") and not any(
        map(file.is_relative_to, _INSTALLED)
    )
