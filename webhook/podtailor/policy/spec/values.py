"""The types of policy fields, each with its validation and its JSON schema."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    PlainValidator,
    SkipValidation,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    WrapValidator,
)

from podtailor.kube.names import label_key_fault, quote, subdomain_fault
from podtailor.kube.quantity import Quantity, QuantityError, parse_quantity
from podtailor.kube.resources import amount_fault, name_fault
from podtailor.kube.schema import STRUCTS
from podtailor.kube.selectors import Selector, read_selector
from podtailor.policy.attempts import cause_fault
from podtailor.policy.devices.gpus import BUILT_IN_GPUS, GpuSettings, standard_name
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.schema_reader import NONE, Dialect, conform
from podtailor.policy.fragments.substitution import read_policy_fragment
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem, suggest

IGNORED_DEFAULT = "storage"  # in Flyte's task_resources, but no resource of a pod


_FREE_FORM = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_TEMPLATE = _FREE_FORM | {
    "properties": {"description": {"description": "Shown by `podtailor catalog`.", "type": "string"}}
}
_QUANTITY = {"anyOf": [{"type": "string"}, {"type": "number"}]}
_AMOUNTS = {"type": "object", "additionalProperties": _QUANTITY}
_STRINGS = {"type": "array", "items": {"type": "string"}}
_SELECTOR = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "matchLabels": {
            "description": "Labels that must have exactly these values.",
            "type": "object",
            "additionalProperties": {"type": "string"},
        },
        "matchExpressions": {
            "description": "Requirements on labels, all of which must hold.",
            "type": "array",
            "items": {
                "type": "object",
                "additionalProperties": False,
                "required": ["key", "operator"],
                "properties": {
                    "key": {"description": "The label.", "type": "string"},
                    "operator": {"description": "In, NotIn, Exists or DoesNotExist.", "type": "string"},
                    "values": {"description": "The values for In and NotIn.", **_STRINGS},
                },
            },
        },
    },
}


@dataclass
class ProblemCount:
    """Counts the problems that one validation has met so far."""

    count: int = 0


def _until_enough_fail(value: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
    """Skip further entries once MAX_PROBLEMS are known. A policy can hold 100,000, and errors are slow."""
    failures = info.context or ProblemCount()
    if failures.count >= MAX_PROBLEMS:
        return value
    before = failures.count
    try:
        return validate(value)
    except ValidationError as error:
        failures.count = before + error.error_count()
        raise


# For the entries of every list and mapping.
ENTRY = WrapValidator(_until_enough_fail)


class DescribedFragment(NamedTuple):
    fragment: Fragment
    description: str | None


def read_template(written: Any) -> DescribedFragment:
    description = None
    if isinstance(written, dict) and "description" in written:
        written = dict(written)
        if not isinstance(description := written.pop("description"), str | None):
            raise Invalid([Problem(("description",), "must be text; quote it")])
    return DescribedFragment(read_policy_fragment(written), description)


def _refusing(fault_of: Callable[[Any], str | None]) -> AfterValidator:
    def check(value: Any) -> Any:
        if fault := fault_of(value):
            raise ValueError(fault)
        return value

    return AfterValidator(check)


def _read_rule_fragment(written: Any) -> Fragment:
    fragment = read_policy_fragment(written)
    if fault := rule_gpu_fault(fragment, BUILT_IN_GPUS):
        raise ValueError(fault)
    return fragment


def rule_gpu_fault(fragment: Fragment, gpu: GpuSettings) -> str | None:
    for amounts in fragment.all_amounts():
        for name in gpu.repair_names(amounts):
            if gpu.is_gpu(name, for_rules=True):
                return f"a rule may not set GPU counts ({name}), since rules match on them; use a template"
    return None


def _read_amounts(written: dict[str, Any], ignored: str | None) -> dict[str, Quantity]:
    if problems := list(islice(_amount_problems(written, ignored), MAX_PROBLEMS)):
        raise Invalid(problems)
    return {name: parse_quantity(value) for name, value in written.items() if name != ignored}


def _amount_problems(written: dict[str, Any], ignored: str | None) -> Iterator[Problem]:
    for name, value in written.items():
        if name != ignored and (fault := _amount_fault(name, value)):
            yield Problem((name,), fault)


def _amount_fault(name: str, value: Any) -> str | None:
    try:
        amount, proper = parse_quantity(value), BUILT_IN_GPUS.proper_name(name)
    except QuantityError as error:
        return str(error)
    return (None if "*" in name else name_fault(proper)) or amount_fault(proper, amount)


def _gpu_resource_fault(name: str) -> str | None:
    return name_fault(name) if "/" in name else f"{quote(name)} is not a full name, such as nvidia.com/gpu"


def _growable_fault(name: str) -> str | None:
    return None if standard_name(name) else f"{quote(name)} can't grow; use cpu, memory or ephemeral-storage"


def _alias_fault(name: str) -> str | None:
    return f"{quote(name)} can't be another name for a GPU" if standard_name(name) else None


def _name_fault(name: str) -> str | None:
    if name and not any(character == "," or character.isspace() for character in name):
        return None
    return f"{quote(name)} can't be written in an annotation; leave out commas and spaces"


def _field_path_fault(dotted: str) -> str | None:
    """Return why a dotted path is no field of a pod. A typo in `deniedFields` would silently deny nothing."""
    if dotted in ("remove", "remove.nodeLabels", "remove.tolerations"):
        return None
    kind = "PodTemplateSpec"
    for step in dotted.split("."):
        if kind.startswith("{}"):
            break
        fields = STRUCTS[kind]["fields"] if kind in STRUCTS else {}
        if step not in fields:
            fix = suggest(step, fields) if fields else "end the path before it"
            return f"{quote(dotted)} is not a field of a pod: for {quote(step)}, {fix}"
        kind = fields[step].removeprefix("[]")
    return None


def _with_proper_names(dotted: str) -> str:
    """Replace aliases in a guardrail's path, since guardrails see the pod after its names are repaired."""
    if resource := re.fullmatch(r"(.*\.resources\.(?:requests|limits)\.)(.*)", dotted):
        return resource[1] + BUILT_IN_GPUS.proper_name(resource[2])
    return "spec.serviceAccountName" if dotted == "spec.serviceAccount" else dotted


FragmentValue = Annotated[Fragment, PlainValidator(read_policy_fragment), WithJsonSchema(_FREE_FORM)]
RuleFragment = Annotated[Fragment, PlainValidator(_read_rule_fragment), WithJsonSchema(_FREE_FORM)]
SelectorValue = Annotated[
    Selector,
    PlainValidator(lambda written: read_selector(conform(written, "LabelSelector", Dialect.POLICY))),
    WithJsonSchema(_SELECTOR),
]
QuantityValue = Annotated[Quantity, PlainValidator(parse_quantity), WithJsonSchema(_QUANTITY)]
_Amounts = dict[str, SkipValidation[Quantity]]  # _read_amounts parses them
TemplateValue = Annotated[DescribedFragment, PlainValidator(read_template), WithJsonSchema(_TEMPLATE), ENTRY]
ResourceAmounts = Annotated[
    _Amounts, AfterValidator(lambda written: _read_amounts(written, None)), WithJsonSchema(_AMOUNTS)
]
PlatformDefaults = Annotated[
    _Amounts,
    AfterValidator(lambda written: _read_amounts(written, IGNORED_DEFAULT)),
    WithJsonSchema(_AMOUNTS),
]
AmountValue = Annotated[QuantityValue, _refusing(lambda amount: amount_fault("memory", amount))]
ResourceName = Annotated[str, _refusing(lambda name: name_fault(BUILT_IN_GPUS.proper_name(name))), ENTRY]
GrowableResource = Annotated[str, _refusing(_growable_fault), ENTRY]
CauseName = Annotated[str, _refusing(cause_fault), ENTRY]
GpuResource = Annotated[str, _refusing(_gpu_resource_fault)]
AcceleratorResource = Annotated[
    str, _refusing(lambda name: None if name == NONE else _gpu_resource_fault(name))
]
ShareResource = Annotated[GpuResource, ENTRY]
ObjectName = Annotated[str, _refusing(subdomain_fault)]
Glob = Annotated[str, ENTRY]
GpuAlias = Annotated[str, _refusing(_alias_fault), ENTRY]
LabelKey = Annotated[str, _refusing(label_key_fault), ENTRY]
Name = Annotated[str, _refusing(_name_fault), ENTRY]
FieldPath = Annotated[str, _refusing(_field_path_fault), AfterValidator(_with_proper_names), ENTRY]
