"""The ledger lists each layer's value for each field. Guardrails, `explain` and the record read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from podtailor.kube.tree import Path
from podtailor.policy.fragments.layers import Layer

# The value that one layer wants a field to have; None removes it. It has nothing to do with a ResourceClaim.
Claim = tuple[Layer, Any]


@dataclass(slots=True)
class Field:
    before: Any  # as the pod arrived
    claims: list[Claim]  # lowest layer first, so the last one won

    @property
    def layer(self) -> Layer:
        return self.claims[-1][0]

    @property
    def value(self) -> Any:
        return self.claims[-1][1]

    @property
    def beneath(self) -> Any:
        """The value that the field would have without the winning layer."""
        return next((value for layer, value in reversed(self.claims) if layer is not self.layer), None)


Ledger = dict[Path, Field]  # each field that a layer sets, by its path in the pod


class Repair(StrEnum):
    """Kinds of built-in repair. A closed set, since it is a metric label."""

    RESOURCE_NAME = "resource_name"
    EXTENDED_RESOURCE = "extended_resource"
    REQUEST_LIMIT = "request_limit"
    POD_REQUEST = "pod_request"
    GPU_TOLERATION = "gpu_toleration"
    REPEATED_ENTRY = "repeated_entry"


def changes(fields: Mapping[Path, Field]) -> Ledger:
    """Return the fields whose value differs from the one that the pod arrived with."""
    return {path: field for path, field in fields.items() if field.claims[-1][1] != field.before}
