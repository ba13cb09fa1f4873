"""How the value of each `podtailor.io/*` annotation is read."""

import re
from collections.abc import Callable
from typing import Any

from podtailor.kube.names import quote
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import amount_fault, name_fault
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.files.text import read_annotation_text
from podtailor.policy.fragments.fragment import Fragment, read_fragment
from podtailor.policy.fragments.schema_reader import Dialect
from podtailor.policy.problems import InputError

MAX_TEMPLATES = 8
MAX_ACCELERATORS = 8

SIZING_KEYS = ("cpu", "memory", "ephemeral-storage", "gpu", "accelerator")
TEMPLATE_KEYS = ("template", "override-template")


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise InputError("must be a single value")
    return str(value).strip()


def listed_names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else _text(value).split(",")
    return tuple(filter(None, map(_text, listed)))


def template_names(value: Any) -> tuple[str, ...]:
    if len(names := listed_names(value)) > MAX_TEMPLATES:
        raise InputError(f"names {len(names)} templates, and the limit is {MAX_TEMPLATES}")
    return names


def accelerator_names(text: str) -> tuple[str, ...]:
    # Text with no name in it is looked up as it is, so that the denial lists those that exist.
    return tuple(dict.fromkeys(listed_names(text))) or (text,)


def _accelerators(value: Any) -> str:
    text = ",".join(listed_names(value)) if isinstance(value, list) else _text(value)
    if (count := len(accelerator_names(text))) > MAX_ACCELERATORS:
        raise InputError(f"names {count} accelerators, and the limit is {MAX_ACCELERATORS}")
    return text


def _resource_names(value: Any) -> tuple[str, ...]:
    names = listed_names(value)
    for fault in filter(None, map(name_fault, map(GpuSettings().proper_name, names))):
        raise InputError(fault)
    return names


def _amount_of(resource: str) -> Callable[[Any], Quantity]:
    def read(value: Any) -> Quantity:
        amount = parse_quantity(_text(value))
        if fault := amount_fault(resource, amount):
            raise InputError(fault)
        return amount

    return read


def _gpu_count(value: Any) -> Quantity:
    # Not any quantity: `16Gi` here is a slip, not seventeen billion GPUs.
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text := _text(value)):
        raise InputError(f"{quote(text)} is not a whole number of GPUs; write 0, 1, 2...")
    return parse_quantity(int(text.partition(".")[0]))


def _shm_size(value: Any) -> Quantity:
    if not (size := _amount_of("memory")(value)).milli:
        raise InputError(f"{size.text!r} would mean no limit at all; write a size such as 8Gi")
    return size


def structured(value: Any) -> Any:
    """A value that is YAML or JSON text in an annotation, and may be either in an entry."""
    return read_annotation_text(value) if isinstance(value, str) else value


def _fragment(value: Any) -> Fragment:
    written = structured(value)
    return read_fragment({} if written is None else written, Dialect.ANNOTATION)


READERS: dict[str, Callable[[Any], Any]] = {
    "template": template_names,
    "override-template": template_names,
    "override": _fragment,
    "accelerator": _accelerators,
    "cpu": _amount_of("cpu"),
    "memory": _amount_of("memory"),
    "ephemeral-storage": _amount_of("ephemeral-storage"),
    "gpu": _gpu_count,
    "shm": _shm_size,
    "primary-container": _text,
    "explicit-resources": _resource_names,
}
