"""Parses the values of `podtailor.io/*` annotations. `keys.py` says which key has which parser."""

import re
from typing import Any

from podtailor.kube.names import quote
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import amount_fault, name_fault
from podtailor.policy.devices.gpus import BUILT_IN_GPUS
from podtailor.policy.files.text import read_annotation_text
from podtailor.policy.fragments.fragment import Fragment, read_fragment
from podtailor.policy.fragments.schema_reader import Dialect
from podtailor.policy.problems import InputError

MAX_TEMPLATES = 8
MAX_ACCELERATORS = 8

_ONE_MI = parse_quantity("1Mi").milli


def single_value(value: Any) -> str:
    if isinstance(value, dict | list):
        raise InputError("must be a single value")
    return str(value).strip()


def listed_names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else single_value(value).split(",")
    return tuple(filter(None, map(single_value, listed)))


def template_names(value: Any) -> tuple[str, ...]:
    if len(names := listed_names(value)) > MAX_TEMPLATES:
        raise InputError(f"names {len(names)} templates, and the limit is {MAX_TEMPLATES}")
    return names


def accelerator_names(text: str) -> tuple[str, ...]:
    # Text with no name in it is looked up as it is, so that the denial lists those that exist.
    return tuple(dict.fromkeys(listed_names(text))) or (text,)


def accelerators(value: Any) -> str:
    text = ",".join(listed_names(value)) if isinstance(value, list) else single_value(value)
    if (count := len(accelerator_names(text))) > MAX_ACCELERATORS:
        raise InputError(f"names {count} accelerators, and the limit is {MAX_ACCELERATORS}")
    return text


def resource_names(value: Any) -> tuple[str, ...]:
    names = listed_names(value)
    for fault in filter(None, map(name_fault, map(BUILT_IN_GPUS.proper_name, names))):
        raise InputError(fault)
    return names


def true_or_false(value: Any) -> bool:
    if (text := single_value(value)).lower() not in ("true", "false"):
        raise InputError(f"{quote(text)} must be true or false")
    return text.lower() == "true"


def amount(value: Any) -> Quantity:
    parsed = parse_quantity(single_value(value))
    if fault := amount_fault("cpu", parsed):
        raise InputError(fault)
    return parsed


def byte_size(value: Any) -> Quantity:
    """Parse an amount of memory or storage. One under 1Mi is refused, since its unit must be a mistake."""
    if 0 < (size := amount(value)).milli < _ONE_MI:
        number = re.split("[A-Za-z]", size.text)[0]
        # `64` was probably meant as Gi, but `64m` and `4096` as Mi. `0.5Mi` can only have meant Gi.
        is_small_number = number == size.text and float(number) < 1024
        unit = "Gi" if is_small_number or size.text.endswith("Mi") else "Mi"
        raise InputError(f"{quote(size.text)} is less than 1Mi; did you mean {number}{unit}?")
    return size


def gpu_count(value: Any) -> Quantity:
    # This is stricter than a quantity, since `16Gi` would mean seventeen billion GPUs.
    if not re.fullmatch(r"[0-9]{1,9}(\.0*)?", text := single_value(value)):
        raise InputError(f"{quote(text)} is not a whole number of GPUs; write 0, 1, 2...")
    return parse_quantity(int(text.partition(".")[0]))


def shm_size(value: Any) -> Quantity:
    if not (size := amount(value)).milli:
        raise InputError(f"{size.text!r} would mean no limit at all; write a size such as 8Gi")
    return size


def structured(value: Any) -> Any:
    """Parse YAML or JSON text. Inside an entry the value may be parsed already, and comes back as it is."""
    return read_annotation_text(value) if isinstance(value, str) else value


def fragment(value: Any) -> Fragment:
    written = structured(value)
    return read_fragment({} if written is None else written, Dialect.ANNOTATION)
