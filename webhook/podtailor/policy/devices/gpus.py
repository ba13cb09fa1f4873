"""Says which resources and claims are GPUs in a namespace, and corrects misspelt resource names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from podtailor.kube.quantity import parse_quantity
from podtailor.kube.resources import STANDARD_RESOURCES, amounts
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH, all_containers
from podtailor.kube.selectors import as_integer
from podtailor.kube.tree import Json, dig
from podtailor.policy.devices.vendors import (
    FRACTION_COUNT,
    FRACTION_HOLDER,
    FRACTIONS,
    MODEL_LABELS,
    NVIDIA,
    SHARES,
    UNKNOWN_VENDOR,
    VENDORS,
    domain_of,
)
from podtailor.policy.globs import matches, matches_any

_PROPER_NAMES = {
    "cpu": "cpu",
    "memory": "memory",
    "mem": "memory",
    "ephemeral-storage": "ephemeral-storage",
    "ephemeral_storage": "ephemeral-storage",
    "ephemeralstorage": "ephemeral-storage",
}

T = TypeVar("T")


def standard_name(name: str) -> str | None:
    """Return cpu, memory or ephemeral-storage for any accepted spelling of one, or else None."""
    return _PROPER_NAMES.get(name.lower())


def fraction_count(pod: Json) -> int:
    """Return how many cards the pod asks the KAI scheduler for a part of."""
    annotations = dig(pod, ("metadata", "annotations")) or {}
    if annotations.keys().isdisjoint(FRACTIONS):
        return 0
    asked = sum(1 for key in FRACTIONS if annotations.get(key))
    return asked * max(as_integer(annotations.get(FRACTION_COUNT)) or 1, 1)


@dataclass(frozen=True, slots=True)
class GpuSettings:
    """The table in `vendors.py`, plus what policies add to it. Methods expect corrected resource names."""

    resource: str = NVIDIA
    aliases: frozenset[str] = frozenset()
    accelerator_resources: frozenset[str] = frozenset()
    shares: frozenset[str] = SHARES
    claim_templates: frozenset[str] = frozenset()  # the accelerators'
    claim_template_globs: tuple[str, ...] = ()
    model_labels: frozenset[str] = MODEL_LABELS
    tolerate: bool = True
    hide_from_other_containers: bool = False

    def proper_name(self, name: str) -> str:
        if name in _PROPER_NAMES:
            return _PROPER_NAMES[name]
        lower = name.lower()
        return self.resource if lower == "gpu" or name in self.aliases else _PROPER_NAMES.get(lower, name)

    def is_gpu(self, name: str, *, for_rules: bool = False) -> bool:
        """Return whether the resource counts cards. With `for_rules`, skip those that a rule may set."""
        if name == self.resource or name in self.accelerator_resources:
            return True
        if name in STANDARD_RESOURCES or name in self.shares:
            return False
        domain, _, kind = name.partition("/")
        row = VENDORS.get(domain, UNKNOWN_VENDOR)
        return matches_any(kind, row.cards if for_rules else row.cards + row.cards_open_to_rules)

    def is_share(self, name: str) -> bool:
        return name in self.shares and not self.is_gpu(name)

    def is_device(self, name: str) -> bool:
        """Return whether the resource is a card, or a share of one."""
        return name in self.shares or self.is_gpu(name)

    def is_gpu_claim(self, claim: Json) -> bool:
        """Return whether an entry of the pod's `resourceClaims` is for a GPU."""
        template = claim.get("resourceClaimTemplateName")
        return template is not None and (
            template in self.claim_templates or matches_any(template, self.claim_template_globs)
        )

    def vendor_of(self, name: str) -> str:
        """Return the domain of the device's vendor.

        A share whose domain has no known cards is taken to be a share of `resource`, and so has its vendor.
        """
        domain = domain_of(name)
        has_cards = domain in VENDORS or domain in map(domain_of, self.accelerator_resources)
        return domain if has_cards or not self.is_share(name) else domain_of(self.resource)

    def taint_keys(self, name: str) -> list[str]:
        """Return the keys of the taints on nodes that have this device."""
        if name == NVIDIA:
            return [NVIDIA]
        vendor = self.vendor_of(name)
        keys = VENDORS.get(vendor, UNKNOWN_VENDOR).taints
        is_share_of_default = self.is_share(name) and vendor == domain_of(self.resource)
        if name != self.resource and (is_share_of_default or keys == ("{gpu}",)):
            return self.taint_keys(self.resource)
        return [key.format(resource=name, gpu=NVIDIA) for key in keys]

    def devices_of(self, container: Json) -> list[str]:
        """Return the cards and shares in a container's limits, whose names must be corrected already."""
        limits = (container.get("resources") or {}).get("limits") or {}
        return [
            name
            for name in limits
            if name not in STANDARD_RESOURCES and self.is_device(name) and parse_quantity(limits[name]).milli
        ]

    def in_use(self, pod: Json) -> list[str]:
        """Return the resource names of a tailored pod's devices. Claims and fractions show as `resource`."""
        names = [name for container in all_containers(pod["spec"]) for name in self.devices_of(container)]
        has_claim = any(map(self.is_gpu_claim, pod["spec"].get("resourceClaims") or ()))
        return [*names, self.resource] if fraction_count(pod) or has_claim else names

    def count_in(self, pod: Json, container: Json, *, for_ray: bool = False) -> int:
        """Return how many GPUs one of the pod's containers sees: its cards, claims and fractions.

        With `for_ray`, TPUs and Neuron devices don't count.
        """
        sides = (amounts(container, "requests"), amounts(container, "limits"))
        held = {self.proper_name(name): milli // 1000 for side in sides for name, milli in side.items()}
        cards = sum(held[name] for name in filter(self.is_gpu_to_ray if for_ray else self.is_gpu, held))
        has_share = any(held[name] for name in filter(self.is_share, held))
        used = {use["name"] for use in dig(container, CLAIMS_PATH) or ()}
        claims = [claim for claim in dig(pod, POD_CLAIMS_PATH) or () if claim["name"] in used]
        holder = (
            dig(pod, ("metadata", "annotations", FRACTION_HOLDER)) or pod["spec"]["containers"][0]["name"]
        )
        fractions = fraction_count(pod) if holder == container["name"] else 0
        return (cards or has_share) + sum(map(self.is_gpu_claim, claims)) + fractions

    def is_gpu_to_ray(self, name: str) -> bool:
        return self.is_gpu(name) and VENDORS.get(domain_of(name), UNKNOWN_VENDOR).is_gpu_to_ray

    def is_capped_by(self, pattern: str, name: str) -> bool:
        """Return whether a key of `maxResources` counts this resource."""
        if pattern.lower() == "gpu":  # every kind, so that a namespace can't dodge it by its `gpu.resource`
            return self.is_gpu(name)
        return name == self.proper_name(pattern) or (matches(name, pattern) and not self.is_share(name))

    def repair_names(self, sides: Mapping[str, Mapping[str, T]]) -> dict[str, dict[str, T]]:
        """Regroup one layer's requests and limits as corrected name → side → value."""
        repaired: dict[str, dict[str, T]] = {}
        for side, listed in sides.items():
            for name, value in listed.items():
                proper = self.proper_name(name)
                if name != proper and self._gives_way(proper, side, sides):
                    continue
                if proper not in repaired:
                    repaired[proper] = {side: value}
                elif side not in repaired[proper]:
                    repaired[proper][side] = value
        return repaired

    def _gives_way(self, proper: str, side: str, sides: Mapping[str, Mapping[str, T]]) -> bool:
        """Return whether to drop an alias because the proper name is set.

        For a GPU, the proper name may be set as a request or as a limit: Flyte can rename just one of them.
        """
        if proper == self.resource:
            return proper in sides.get("requests", ()) or proper in sides.get("limits", ())
        return proper in sides[side]


BUILT_IN_GPUS = GpuSettings()  # for checks that can't know which policies will apply
