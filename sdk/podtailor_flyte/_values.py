"""One function for each kind of value. It checks the value, and returns it as an annotation's text."""

import json
import re
import string
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

# The webhook's limits, checked here too so that the author hears of them before launching.
MAX_TEMPLATES = 8
MAX_ACCELERATORS = 8
MAX_QUANTITY_LENGTH = 64
MAX_EXPONENT = 30

_NUMBER = r"\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_QUANTITY = re.compile(rf"{_NUMBER}(?:[KMGTPE]i|[numkMGTPE]|[eE](?P<exponent>[+-]?[0-9]+))?")
_UNITS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}
_MISSPELT_UNIT = re.compile(rf"({_NUMBER}) *([KMGTPE])i?B?", re.IGNORECASE)
_RESOURCE_NAME = re.compile(r"(?i:cpu|gpu|mem|memory|ephemeral[-_]storage)|hugepages-\w+|[a-z0-9.-]+/[\w.-]+")
# What an f-string makes of a workflow's input: while it is compiled, and while it runs locally.
_PROMISE_TEXT = re.compile(r"Promise\(node:|Resolved\(\w+=")


class TailorError(ValueError):
    """A mistake in a call to this package. The message says how to fix it."""


def task_name(value: object) -> str:
    refuse_promises(value)
    if not isinstance(value, str) or not re.fullmatch(r"[\w.-]+", value):
        raise TailorError(f"name: {value!r} is not a task name; use letters, digits, '_', '-' and '.'")
    return value


def refuse_promises(value: object) -> None:
    """Raise if the value is, or holds, flytekit's placeholder for a value that only a run will have."""
    is_promise = type(value).__name__ == "Promise"
    if is_promise or (isinstance(value, str) and _PROMISE_TEXT.search(value)):
        raise TailorError(
            "this is a workflow's input or a task's output, which has no value yet; "
            "call tailor() in a @dynamic that takes it as an argument"
        )
    if isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            refuse_promises(item)


def one_name(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[^\s,]+", value):
        raise TailorError(f"{value!r} is not a name; give a string with no spaces or commas")
    return value


def _names(value: object) -> str:
    names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not names:
        raise TailorError(f"{value!r} names nothing; give a name, a list of names, or None")
    return ",".join(map(one_name, names))


def templates(value: object) -> str:
    names = _names(value)
    if ",+" in names or not re.match(r"\+?[^+,]", names):
        raise TailorError(f"{value!r} has a stray '+'; write one before the first name, as in '+a,b'")
    if names.count(",") >= MAX_TEMPLATES:
        raise TailorError(f"podtailor merges at most {MAX_TEMPLATES} templates; combine some of them")
    return names


def accelerators(value: object) -> str:
    names = _names(value)
    if names.count(",") >= MAX_ACCELERATORS:
        raise TailorError(f"a task can choose among at most {MAX_ACCELERATORS} accelerators")
    return names


def quantity(value: object) -> str:
    text = str(value)
    match = _QUANTITY.fullmatch(text)
    if match and len(text) <= MAX_QUANTITY_LENGTH and abs(int(match["exponent"] or 0)) <= MAX_EXPONENT:
        return text
    if near := _MISSPELT_UNIT.fullmatch(text):
        raise TailorError(f"{value!r} is not a Kubernetes quantity; write '{near[1]}{near[2].upper()}i'")
    raise TailorError(f"{value!r} is not a Kubernetes quantity of 0 or more, such as 2, '500m' or '16Gi'")


def amount_of(value: object) -> Decimal:
    """Return a quantity as a number of bytes or cores."""
    number, unit = _number_and_unit(value)
    return number * _UNITS[unit]


def _number_and_unit(value: object) -> tuple[Decimal, str]:
    text = quantity(value)
    number = text.rstrip(string.ascii_letters)
    return Decimal(number), text[len(number) :]


def byte_size(value: object) -> str:
    """Check a quantity of memory or disk. One under 1Mi has almost surely lost its unit."""
    if 0 < amount_of(value) < _UNITS["Mi"]:
        number, unit = _number_and_unit(value)
        likely = "Gi" if unit == "Mi" or (not unit and number < 1024) else "Mi"
        raise TailorError(f"{value!r} is less than 1Mi; did you mean {number:f}{likely}?")
    return str(value)


def switch(value: object) -> str:
    if not isinstance(value, bool | str) or (text := str(value).lower()) not in ("true", "false"):
        raise TailorError(f"{value!r} is neither True nor False")
    return text


def shm_size(value: object) -> str:
    if not amount_of(value):
        raise TailorError(f"{value!r} would mean no limit at all; give a size such as '8Gi'")
    return str(value)


def resource_names(value: object) -> str:
    names = _names(value)
    for name in names.split(","):
        if not _RESOURCE_NAME.fullmatch(name):
            raise TailorError(f"{name!r} is not a resource; give cpu, memory or ephemeral-storage")
    return names


def count(value: object) -> str:
    # A dynamic's input of type float, or a count read from JSON, arrives as 4.0.
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise TailorError(
            f"{value!r} is not a whole number of 0 or more; for a model or a part of a GPU, use accelerator="
        )
    return text


def fragment(value: Any) -> str:
    if hasattr(value, "pod_spec"):
        value = _from_pod_template(value)
    elif not isinstance(value, Mapping) and type(value).__name__ != "V1PodSpec":
        raise TailorError(
            f"give a dict, a V1PodSpec or a PodTemplate, not a {type(value).__name__}; "
            "a template's name goes in override_template="
        )
    try:
        text = json.dumps(value, default=_plain, sort_keys=True, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TailorError(f"it can't be written as JSON: {error}") from None
    refuse_promises(text)
    return text


def _from_pod_template(template: Any) -> dict[str, Any]:
    spec = _plain(template.pod_spec) if template.pod_spec else {}
    for container in spec.get("containers", ()):
        if container["name"] == template.primary_container_name:
            container["name"] = "primary"  # the webhook reads this as "the task's container"
    metadata = {"labels": template.labels or {}, "annotations": template.annotations or {}}
    return {"metadata": metadata, "spec": spec}


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if type(value).__module__.startswith("kubernetes."):
        from kubernetes.client import ApiClient

        client: Any = ApiClient()  # typed in some releases only
        return client.sanitize_for_serialization(value)
    raise TypeError(f"a {type(value).__name__} is not part of a pod")
