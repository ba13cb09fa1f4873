"""Turns the chart's values and presets into the policies that the chart would mount."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from podtailor.kube.names import dns_label_fault, quote
from podtailor.kube.tree import Json, Location
from podtailor.policy.catalog.objects import API_VERSION, CLUSTER_POLICY
from podtailor.policy.files.config import Document, FileError, Source
from podtailor.policy.problems import InputError, Problem, nearest, raise_if_any, suggest

PRESET_PREFIX = "00-preset-"  # of each preset's policy name
VALUES_POLICY = "10-helm-values"

_FOLDER = files("podtailor.policy.files") / "presets_data"
# The chart's defaults for the values that are read here. A test compares them with `helm template`.
_DEFAULTS: Json = {
    "policy": {"platformDefaults": {"cpu": "100m", "memory": "500Mi"}},
    "presets": [],
    "sharedNamespace": "",
    "watchFailures": False,
}
_WANTED = {
    "policy": "a mapping",
    "presets": "a list",
    "sharedNamespace": "text",
    "watchFailures": "true or false",
}


class ChartConfig(NamedTuple):
    documents: list[Document]
    shared_namespace: str | None
    watch_failures: bool


@dataclass(frozen=True)
class _ValuesPolicy(Document):
    """The policy whose `spec` is the merged `policy` of values files. Errors point into those files."""

    written: tuple[Document, ...] = ()

    def error(self, problem: Problem) -> FileError:
        path = ("policy", *problem.path[1:])
        nearest_file = max(reversed(self.written), key=lambda values: _depth(values.value, path))
        return nearest_file.error(problem._replace(path=path))


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _FOLDER.iterdir())


def read_chart_config(values_files: Sequence[Path], presets: Iterable[str] = ()) -> ChartConfig:
    """Return the policies of these presets and values files, merged as by Helm. Raises InputError."""
    written = tuple(map(_read_values, values_files))
    merged = _DEFAULTS
    for values in written:
        merged = _merged(merged, values.value)
    names = dict.fromkeys([*merged.get("presets", ()), *presets])
    documents = [document for name in names for document in _read_preset(name)]
    if written:
        policy = {"apiVersion": API_VERSION, "kind": CLUSTER_POLICY, "metadata": {"name": VALUES_POLICY}}
        policy["spec"] = merged.get("policy", {})
        documents.append(_ValuesPolicy(policy, written[-1].source, written=written))
    return ChartConfig(documents, merged.get("sharedNamespace") or None, bool(merged.get("watchFailures")))


def _read_preset(name: str) -> list[Document]:
    if fault := _preset_fault(name):
        raise InputError(f"--preset: {fault}")
    return Source(f"preset {name}", (_FOLDER / f"{name}.yaml").read_bytes(), is_the_charts=True).documents()


def _preset_fault(name: Any) -> str | None:
    known = preset_names()
    return None if name in known else f"there is no preset {quote(name)}; {suggest(str(name), known)}"


def _read_values(file: Path) -> Document:
    source = Source.read(file)
    values, *others = source.documents() or [Document({}, source)]
    if values.kind:
        raise values.error(Problem((), f"is a {values.kind}, not the chart's values; pass it with --config"))
    if others or values.path:
        raise (others or [values])[0].error(Problem((), "the chart's values must be one mapping"))
    if isinstance(own := values.value.get("podtailor"), dict):  # the values of a chart that depends on ours
        values = Document(own, source, values.index, ("podtailor",))
    raise_if_any(map(values.error, _problems(values.value)))
    return values


def _problems(values: Json) -> Iterable[Problem]:
    for key, value in values.items():
        if key not in _DEFAULTS:
            if meant := nearest(key, _DEFAULTS, cutoff=0.7):
                yield Problem((key,), f"is not a value of the chart; did you mean {meant}?")
        elif value is not None and type(value) is not type(_DEFAULTS[key]):
            yield Problem((key,), f"must be {_WANTED[key]}")
        elif key == "presets":
            faults = enumerate(map(_preset_fault, value or ()))
            yield from (Problem((key, index), fault) for index, fault in faults if fault)
        elif key == "sharedNamespace" and value and (fault := dns_label_fault(value)):
            yield Problem((key,), fault)


def _merged(lower: Json, higher: Json) -> Json:
    """Merge as Helm does: mappings merge key by key, other values are replaced, and null removes a key."""
    merged = dict(lower)
    for key, value in higher.items():
        if value is None and key in merged:
            del merged[key]
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged


def _depth(value: Any, path: Location) -> int:
    """Return how many of the path's leading keys exist in the value."""
    has_next = path and isinstance(value, dict) and path[0] in value
    return 1 + _depth(value[path[0]], path[1:]) if has_next else 0
