"""Check an author's keywords, and write them as the values of podtailor's annotations."""

import difflib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

from podtailor_flyte import _values
from podtailor_flyte._values import TailorError

PREFIX = "podtailor.io/"

# The webhook's limits.
MAX_ANNOTATION_BYTES = 32 * 1024
MAX_RETRY_STEPS = 8

# The settings that hold other settings. A role may have `on-retry`, but a retry step can't have `roles`.
_NESTED = ("roles", "on-retry")

# What to write in place of the keywords that authors know from Flyte and from Kubernetes.
_HINTS = {
    "did you mean ephemeral_storage?": ("disk", "storage"),
    "did you mean shm?": ("shared_memory",),
    "did you mean memory?": ("mem", "ram"),
    "did you mean accelerator?": ("device", "gpu_type", "gpu_model"),
    "give cpu=, memory=, ephemeral_storage= or gpu=": ("resources", "requests", "limits"),
    "a template's name goes in template=, and a PodTemplate in override=": (
        "pod_template",
        "pod_template_name",
    ),
    "put it in override=, as in override={'KEYWORD': ...}": ("affinity", "node_selector", "tolerations"),
    "put it in override=, as in override={'metadata': {'KEYWORD': ...}}": ("annotations", "labels"),
    "write task.override(KEYWORD=...) on Flyte 2, or .with_overrides(KEYWORD=...) on Flyte 1": (
        "cache",
        "interruptible",
        "retries",
        "timeout",
    ),
}


class Settings(TypedDict, total=False):
    """One keyword for each annotation that an author sets. `None` means "not set"."""

    template: str | Sequence[str] | None
    override_template: str | Sequence[str] | None
    override: object
    accelerator: str | Sequence[str] | None
    cpu: str | float | None
    memory: str | int | None
    ephemeral_storage: str | int | None
    gpu: int | str | None
    shm: str | int | None
    primary_container: str | None
    explicit_resources: str | Sequence[str] | None
    keep_size: bool | None
    roles: "Mapping[str, Settings] | None"
    on_retry: "Sequence[Settings] | None"


def encode(settings: Mapping[str, object]) -> dict[str, str]:
    """Return annotation values by key, without the prefix. One error lists every mistake."""
    values, mistakes = {}, []
    for keyword, value in settings.items():
        try:
            if keyword not in _ENCODERS:
                raise TailorError(f"no such setting; {_hint(str(keyword))}")
            if value is not None:
                _values.refuse_promises(value)
                values[keyword.replace("_", "-")] = _ENCODERS[keyword](value)
        except TailorError as mistake:
            mistakes.append(f"{keyword}: {mistake}")
    if mistakes:
        raise TailorError("\n".join(mistakes))
    return values


def _hint(keyword: str) -> str:
    """Return what to write in place of a keyword that is not a setting."""
    for hint, keywords in _HINTS.items():
        if keyword in keywords:
            return hint.replace("KEYWORD", keyword)
    if nearest := difflib.get_close_matches(keyword.lower(), _ENCODERS, n=1):
        return f"did you mean {nearest[0]}?"
    return f"the settings are {', '.join(_ENCODERS)}"


def annotations_for(values: Mapping[str, str]) -> dict[str, str]:
    annotations = {PREFIX + key: value for key, value in values.items()}
    size = sum(len(key) + len(value.encode()) for key, value in annotations.items())
    if size > MAX_ANNOTATION_BYTES:
        raise TailorError(
            f"these settings take {size} bytes, and podtailor reads at most {MAX_ANNOTATION_BYTES}; "
            "move the override into a named template"
        )
    return annotations


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def encode_entry(label: str, settings: object, forbidden: Sequence[str] = ()) -> dict[str, Any]:
    """Return one checked entry of `tasks`, `roles` or `on-retry`. An error's text starts with `label`."""
    try:
        if not isinstance(settings, Mapping):
            raise TailorError("give a dict of settings, such as {'gpu': 4}")
        # An entry is a dict, often pasted from YAML, so the annotations' spelling is fine too.
        values = encode({str(key).replace("-", "_"): value for key, value in settings.items()})
        for key in values.keys() & forbidden:
            raise TailorError(f"can't hold {key.replace('-', '_')}; nest them as roles, then on_retry")
    except TailorError as mistakes:
        raise TailorError(f"{label}: {mistakes}") from None
    return as_entry(values)


def as_entry(values: Mapping[str, str]) -> dict[str, Any]:
    """Return the annotation values, with `roles` and `on-retry` as data instead of text."""
    return {key: json.loads(text) if key in _NESTED else text for key, text in values.items()}


def entries_in(entry: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield the entry, and every role and retry step inside it."""
    yield entry
    for inner in (*entry.get("roles", {}).values(), *entry.get("on-retry", ())):
        yield from entries_in(inner)


def _roles(value: object) -> str:
    if not isinstance(value, Mapping):
        raise TailorError("give a dict of roles, such as {'head': {'memory': '16Gi'}}")
    return compact_json(
        {_values.one_name(role): encode_entry(role, entry, ["roles"]) for role, entry in value.items()}
    )


def _retry_steps(value: object) -> str:
    if not isinstance(value, list | tuple):
        raise TailorError("give a list with a dict for each retry, such as [{'memory': '32Gi'}]")
    if len(value) > MAX_RETRY_STEPS:
        raise TailorError(f"give at most {MAX_RETRY_STEPS} steps; the last applies to every later attempt")
    return compact_json([encode_entry(f"step {at}", step, _NESTED) for at, step in enumerate(value, 1)])


_ENCODERS: dict[str, Callable[[Any], str]] = {
    "template": _values.templates,
    "override_template": _values.templates,
    "override": _values.fragment,
    "accelerator": _values.accelerators,
    "cpu": _values.quantity,
    "memory": _values.byte_size,
    "ephemeral_storage": _values.byte_size,
    "gpu": _values.count,
    "shm": _values.shm_size,
    "primary_container": _values.one_name,
    "explicit_resources": _values.resource_names,
    "keep_size": _values.switch,
    "roles": _roles,
    "on_retry": _retry_steps,
}
