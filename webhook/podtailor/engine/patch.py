"""Computes the JSON patch from a pod to its tailored copy.

The two share every unchanged part, so `is` finds the changes without comparing the rest.
"""

from operator import is_
from typing import Any

from podtailor.kube.tree import Json


def make_patch(before: Json, after: Json) -> list[Json]:
    patch: list[Json] = []
    _compare(before, after, "", patch)
    return patch


def _compare(before: Any, after: Any, pointer: str, patch: list[Json]) -> None:
    if type(before) is dict is type(after):
        _compare_objects(before, after, pointer, patch)
    elif type(before) is list is type(after):
        _compare_lists(before, after, pointer, patch)
    elif before != after:
        patch.append({"op": "replace", "path": pointer, "value": after})


def _compare_objects(before: Json, after: Json, pointer: str, patch: list[Json]) -> None:
    added = 0
    for key, value in after.items():
        if key not in before:
            patch.append({"op": "add", "path": _child(pointer, key), "value": value})
            added += 1
        elif before[key] is not value:
            _compare(before[key], value, _child(pointer, key), patch)
    if len(before) + added > len(after):
        for key in before:
            if key not in after:
                patch.append({"op": "remove", "path": _child(pointer, key)})


def _child(pointer: str, key: str) -> str:
    if "/" in key or "~" in key:
        key = key.replace("~", "~0").replace("/", "~1")
    return f"{pointer}/{key}"


def _compare_lists(before: list[Any], after: list[Any], pointer: str, patch: list[Json]) -> None:
    if len(before) <= len(after) and all(map(is_, before, after)):  # entries were only appended
        for place in range(len(before), len(after)):
            patch.append({"op": "add", "path": f"{pointer}/{place}", "value": after[place]})
    elif len(before) == len(after) == 1:
        _compare(before[0], after[0], f"{pointer}/0", patch)
    else:
        _align_lists(before, after, pointer, patch)


def _align_lists(before: list[Any], after: list[Any], pointer: str, patch: list[Json]) -> None:
    staying, unvisited = set(map(id, after)), set(map(id, before))
    old = 0
    for place, entry in enumerate(after):
        # Entries ahead of one that stays were removed, or have moved behind it.
        while id(entry) in unvisited and before[old] is not entry:
            unvisited.discard(id(before[old]))
            patch.append({"op": "remove", "path": f"{pointer}/{place}"})
            old += 1
        if old < len(before) and (before[old] is entry or id(before[old]) not in staying):
            if before[old] is not entry:
                _compare(before[old], entry, f"{pointer}/{place}", patch)
            unvisited.discard(id(before[old]))
            old += 1
        else:
            patch.append({"op": "add", "path": f"{pointer}/{place}", "value": entry})
    if old < len(before):
        patch += [{"op": "remove", "path": f"{pointer}/{len(after)}"}] * (len(before) - old)
