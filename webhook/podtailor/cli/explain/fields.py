"""Prints the table of fields: each with its value, the layer that won, and beneath it those that lost."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import orjson

from podtailor.cli.page import Page
from podtailor.engine.wording import one_line
from podtailor.explain.record.provenance import Provenance
from podtailor.kube.placement import TERMS_PATH
from podtailor.kube.resources import SIDES
from podtailor.kube.tree import Entry, Path, show_field
from podtailor.policy.annotations.keys import SIZED_FROM
from podtailor.policy.fragments.layers import LayerId, Origin

_MAX_VALUE_LENGTH = 160  # -o json has the rest

_SAID_BY_THE_NAME = ("name", "mountPath", "key", "effect")


class LayerNames:
    """Shortens layers' names by moving their origins to a legend, unless two names would then be equal."""

    def __init__(self, layers: Iterable[LayerId]) -> None:
        self._layers = dict.fromkeys(layers)
        self._uses = Counter(layer.title for layer in self._layers)

    def __call__(self, layer: LayerId) -> str:
        return layer.title if self._uses[layer.title] == 1 else str(layer)

    def legend(self) -> dict[Origin, list[str]]:
        by_origin: dict[Origin, list[str]] = {}
        for layer in self._layers:
            if layer.origin and self._uses[layer.title] == 1:
                by_origin.setdefault(layer.origin, []).append(layer.title)
        return by_origin


def layers_in(fields: Iterable[Provenance]) -> Iterator[LayerId]:
    for field in fields:
        yield field.layer
        yield from (loser.layer for loser in field.lost)


def print_fields(page: Page, fields: Sequence[Provenance], names: LayerNames) -> None:
    sections: dict[Path, list[tuple[str, Provenance]]] = {}
    for field in _with_sides_joined(fields):
        heading, name = _heading_and_name(field.path)
        if field.path[-1] != SIZED_FROM:  # "Size from history" says the same in words.
            sections.setdefault(heading, []).append((name, field))
    if not sections:
        return
    rows = [row for section in sections.values() for row in section]
    values = [value for _, f in rows for value in (f.value, f.previous, *(loser.value for loser in f.lost))]
    name_width = min(max(len("FIELD"), *(len(name) for name, _ in rows)) + 2, page.width * 7 // 16)
    layer_width = min(max(len(names(layer)) for layer in layers_in(fields)), page.width * 3 // 8)
    widest_value = max(len("VALUE"), *(len(_shown(value)) for value in values)) + 2
    widths = [2, name_width, min(widest_value, max(page.width - 2 - name_width - layer_width, 18))]

    page.blank()
    page.row(widths, "", ("FIELD", "bold"), ("VALUE", "bold"), ("LAYER", "bold"))
    for heading in sorted(sections, key=show_field):
        page.paragraph(
            "required node affinity" if heading == TERMS_PATH else show_field(heading), style="cyan"
        )
        for name, field in sections[heading]:
            mark, style = _mark(field)
            page.row(widths, (mark, style), (name, style), (_shown(field.value), style), names(field.layer))
            for loser in field.lost:
                page.row(
                    widths, "", ("  over", "dim"), (_shown(loser.value), "dim"), (names(loser.layer), "dim")
                )
            if not field.lost and field.changed and field.previous is not None:
                page.row(widths, "", ("  was", "dim"), (_shown(field.previous), "dim"), "")


def _with_sides_joined(fields: Sequence[Provenance]) -> Iterator[Provenance]:
    """Yield the fields. A resource's request and limit become one row if their rows would be the same."""
    by_resource: dict[Path, list[Provenance]] = {}
    for field in fields:
        by_resource.setdefault(_without_side(field.path), []).append(field)
    for path, sides in by_resource.items():
        first, *others = (replace(side, path=path) for side in sides)
        yield from [first] if others == [first] else sides


def _without_side(path: Path) -> Path:
    match path:
        case (*holder, "resources", side, name) if side in SIDES:
            return (*holder, "resources", name)
    return path


def _heading_and_name(path: Path) -> tuple[Path, str]:
    """Split a field's path into the heading that it is listed under, and its name there."""
    match path:
        case (*parent, Entry() as entry):
            return tuple(parent), entry[1:-1]
        case ("spec", _, Entry(), "resources", _, *_):
            shared = 4
        case ("spec", _, Entry(), *_):
            shared = 3
        case ("spec", "resources" | "nodeSelector", _, *_) | ("metadata", _, _, *_):
            shared = 2
        case _:
            shared = 1 if len(path) > 1 else 0
    return path[:shared], show_field(path[shared:])


def _mark(field: Provenance) -> tuple[str, str]:
    if not field.changed:
        return "", ""
    if field.value is None:
        return "-", "red"
    return ("+", "green") if field.previous is None else ("~", "yellow")


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        value = {key: part for key, part in value.items() if key not in _SAID_BY_THE_NAME}
        if value.keys() <= {"operator", "value"}:  # A toleration's name already shows its value.
            return "tolerated" if value else "present"
        return one_line(_flow(value)[1:-1], _MAX_VALUE_LENGTH)
    return "(none)" if value is None else one_line(_flow(value), _MAX_VALUE_LENGTH)


def _flow(value: Any) -> str:
    """Return the value in YAML's flow style, which has spaces to wrap at."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return value if isinstance(value, str) and value else orjson.dumps(value).decode()
