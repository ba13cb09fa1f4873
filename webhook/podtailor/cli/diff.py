"""Shows how two objects differ, as YAML. Each change comes under the path that leads to it.

The usual three lines of context would not say which of a pod's containers a change is in.
"""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any

import orjson
from rich.text import Text

from podtailor.cli.console import console, text
from podtailor.cli.yaml_writer import to_yaml
from podtailor.kube.tree import Json
from podtailor.policy.annotations.keys import APPLIED

_STYLES = {"-": "red", "+": "green"}


def pod_diff(before: Json, after: Json) -> list[str]:
    """Return the diff of two pods or jobs. It omits `podtailor.io/applied`, which lists the same changes."""
    return diff(_without_records(before), _without_records(after))


def _without_records(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_records, value))
    if not isinstance(value, dict):
        return value
    kept = {key: _without_records(part) for key, part in value.items() if key != APPLIED}
    return {key: part for key, part in kept.items() if part != {} or key not in ("annotations", "metadata")}


def diff(before: Json, after: Json) -> list[str]:
    """Return the diff's lines. Each starts with `-`, `+` or a space."""
    return list(_of_mappings(before, after, " "))


def print_diff(lines: Iterable[str], indent: str = "") -> None:
    if styled := [text(indent + line, _STYLES.get(line[0], "")) for line in lines]:
        console().print(Text("\n").join(styled), soft_wrap=True)


def _lines(sign: str, indent: str, value: Json | list[Any]) -> list[str]:
    return [f"{sign}{indent}{line}" for line in to_yaml(value).split("\n")[:-1]]


def _of_mappings(before: Json, after: Json, indent: str) -> Iterator[str]:
    changed = [key for key in before | after if _canonical(before.get(key)) != _canonical(after.get(key))]
    nested = [key for key in changed if {type(before.get(key)), type(after.get(key))} in ({dict}, {list})]
    for sign, side in (("-", before), ("+", after)):
        if own := {key: side[key] for key in changed if key not in nested and side.get(key) is not None}:
            yield from _lines(sign, indent, own)
    for key in nested:
        yield f" {indent}{key}:"
        if isinstance(before[key], dict):
            yield from _of_mappings(before[key], after[key], f"{indent}  ")
        else:
            yield from _of_lists(before[key], after[key], indent)


def _of_lists(before: list[Any], after: list[Any], indent: str) -> Iterator[str]:
    matcher = SequenceMatcher(None, list(map(_identity, before)), list(map(_identity, after)), autojunk=False)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        olds, news = before[old_start:old_end], after[new_start:new_end]
        if operation != "equal":
            yield from _lines("-", indent, olds) if olds else ()
            yield from _lines("+", indent, news) if news else ()
            continue
        for old, new in zip(olds, news, strict=True):
            if old != new:
                yield from _lines(" ", indent, [_name_of(old)])
                yield from _of_mappings(old, new, f"{indent}  ")


def _identity(entry: Any) -> bytes:
    return _canonical(_name_of(entry) or entry)


def _name_of(entry: Any) -> Json:
    """Return the field that names a list's entry, if it has one. Ray's groups have a `groupName`."""
    return {key: entry[key] for key in ("name", "groupName") if isinstance(entry, dict) and key in entry}


def _canonical(value: Any) -> bytes:
    """Return the value as JSON, for comparing. Python's own `==` would take `true` for `1`."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
