"""The table of `podtailor.io/*` annotation keys. Code that needs a list of keys derives it from here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from podtailor.policy.annotations import values
from podtailor.policy.flyte import PREFIX


class KeySpec(NamedTuple):
    """A key that a task's author writes, with one value. `PodAnnotations` has a field for each."""

    read: Callable[[Any], Any]  # parses the value, or raises InputError or QuantityError
    is_size: bool = False  # in a distributed job, it reaches only the roles that compute
    is_amount: bool = False  # a plain amount: once it is parsed, only a cap can refuse it
    may_give_gpus: bool = False
    names_templates: bool = False  # in an entry, a leading `+` adds to the earlier list
    needs_primary: bool = False  # deny a pod with no primary; keys that become layers are checked there


SETTINGS: dict[str, KeySpec] = {
    "template": KeySpec(values.template_names, may_give_gpus=True, names_templates=True),
    "override-template": KeySpec(values.template_names, may_give_gpus=True, names_templates=True),
    "override": KeySpec(values.fragment, may_give_gpus=True),
    "cpu": KeySpec(values.amount, is_size=True, is_amount=True),
    "memory": KeySpec(values.byte_size, is_size=True, is_amount=True),
    "ephemeral-storage": KeySpec(values.byte_size, is_size=True, is_amount=True),
    "gpu": KeySpec(values.gpu_count, is_size=True, is_amount=True, may_give_gpus=True),
    "accelerator": KeySpec(values.accelerators, is_size=True, may_give_gpus=True, needs_primary=True),
    "explicit-resources": KeySpec(values.resource_names, needs_primary=True),
    "shm": KeySpec(values.shm_size, needs_primary=True),
    "primary-container": KeySpec(values.single_value),
    "keep-size": KeySpec(values.true_or_false),
}

# Keys whose entries hold settings for some pods only. They apply in this order, and nest in it.
TASKS, ROLES, ON_RETRY = ENTRY_KEYS = ("tasks", "roles", "on-retry")

# The notes that podtailor itself leaves on a pod, by their full names.
APPLIED = f"{PREFIX}applied"
GROWN_FROM = f"{PREFIX}grown-from"
SIZED_FROM = f"{PREFIX}sized-from"
FAILURES = f"{PREFIX}failures"
NOTES = frozenset({APPLIED, GROWN_FROM, SIZED_FROM, FAILURES})
APPLIED_PATH = ("metadata", "annotations", APPLIED)
GROWN_FROM_PATH = ("metadata", "annotations", GROWN_FROM)
SIZED_FROM_PATH = ("metadata", "annotations", SIZED_FROM)
FAILURES_PATH = ("metadata", "annotations", FAILURES)

AUTHOR_KEYS = (*SETTINGS, *ENTRY_KEYS)
SIZING_KEYS = tuple(key for key, setting in SETTINGS.items() if setting.is_size)
AMOUNT_KEYS = tuple(key for key, setting in SETTINGS.items() if setting.is_amount)
GPU_KEYS = frozenset(key for key, setting in SETTINGS.items() if setting.may_give_gpus)


def field_name(key: str) -> str:
    """Return the name of a setting's field in `PodAnnotations`, which is also its keyword in the SDK."""
    return key.replace("-", "_")
