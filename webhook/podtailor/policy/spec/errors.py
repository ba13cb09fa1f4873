"""Rewords pydantic's validation errors for the person who wrote the YAML."""

from collections.abc import Callable, Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from podtailor.kube.names import quote
from podtailor.kube.tree import Location
from podtailor.policy.problems import Invalid, Problem, suggest

_WANTED = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "float_type": "a number without quotes",
    "int_type": "a whole number without quotes",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "text; quote it",
}


def problems_in(
    error: ValidationError,
    model: type[BaseModel],
    reword: Callable[[ErrorDetails], str | None] = lambda _: None,
) -> Iterator[Problem]:
    """Yield the problems behind an error from `model`. `reword` may return a better message for one."""
    for detail in error.errors():
        path = tuple(step for step in detail["loc"] if step != "[key]")
        cause = detail.get("ctx", {}).get("error")
        if isinstance(cause, Invalid):
            yield from (problem.under(*path) for problem in cause.problems)
        else:
            yield Problem(path, reword(detail) or str(cause or _message(detail, model, path)))


def shown(value: Any) -> str:
    """Quote a scalar for a message. A list or a mapping may be huge, so it is called `this`."""
    return "this" if isinstance(value, dict | list) else quote(value)


def _message(detail: ErrorDetails, model: type[BaseModel], path: Location) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return f"is not a field; {suggest(str(path[-1]), _fields_at(model, path[:-1]))}"
        case "missing":
            return "is required"
        case "too_short":
            return "can't be empty"
        case kind if kind in _WANTED:
            return f"{shown(detail['input'])} must be {_WANTED[kind]}"
    return detail["msg"].replace("Input", shown(detail["input"]), 1)


def _fields_at(annotation: Any, path: Location) -> dict[str, Any]:
    """Return the fields of the model that `path` leads to. Steps into lists and mappings are skipped."""
    model, depth = next(_models_in(annotation), (None, 0))
    fields = {field.alias or name: field for name, field in model.model_fields.items()} if model else {}
    rest = path[depth:]
    return _fields_at(fields[str(rest[0])].annotation, rest[1:]) if rest and rest[0] in fields else fields


def _models_in(annotation: Any, depth: int = 0) -> Iterator[tuple[type[BaseModel], int]]:
    """Yield each model in a type annotation, with the number of lists and mappings around it."""
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, depth
    for argument in get_args(annotation):
        yield from _models_in(argument, depth + (get_origin(annotation) in (list, dict)))
