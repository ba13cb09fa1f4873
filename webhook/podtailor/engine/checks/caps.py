"""Denies a pod that is above a policy's `maxResources`."""

from collections.abc import Mapping
from typing import Any

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Field
from podtailor.engine.plan import Plan
from podtailor.kube.quantity import Quantity, from_milli, parse_quantity
from podtailor.kube.resources import SIDES, is_extended, pod_total
from podtailor.policy.catalog.objects import CLUSTER_POLICY
from podtailor.policy.devices.gpus import GpuSettings, fraction_count
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.problems import Reason, listing


def check_caps(draft: Draft, plan: Plan) -> None:
    settings, usage = draft.settings, None
    for origin, guardrails in settings.guardrails:
        if guardrails.max_resources:
            usage = usage or _PodTotals(draft)
            views = [settings.gpu, *(settings.cluster_gpus if origin.kind == CLUSTER_POLICY else ())]
            usage.check(f"guardrails.maxResources of {origin}", guardrails.max_resources, views)


class _PodTotals:
    """The pod's total requests and limits, worked out once for all the caps."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        spec = draft.request.with_later_containers(draft.pod["spec"])
        self._totals = {side: pod_total(spec, side) for side in SIDES}
        self._later = [each["name"] for each in spec["containers"][len(draft.pod["spec"]["containers"]) :]]
        self._removed_limits = [
            (path, field.layer)
            for path, field in draft.fields.items()
            if path[-3:-1] == ("resources", "limits") and _removes_limit(path[-1], field)
        ]

    def check(self, source: str, caps: Mapping[str, Quantity], views: list[GpuSettings]) -> None:
        """Deny the pod for each cap that it exceeds. A resource is a GPU if any of the `views` says so."""
        draft = self._draft
        claims = draft.pod["spec"].get("resourceClaims") or ()
        claimed = fraction_count(draft.pod) + sum(any(gpu.is_gpu_claim(c) for gpu in views) for c in claims)
        names = self._totals["requests"].keys() | self._totals["limits"].keys()
        for pattern, cap in caps.items():
            capped = {name for gpu in views for name in names if gpu.is_capped_by(pattern, name)}
            counts_claims = claimed and any(gpu.is_capped_by(pattern, gpu.resource) for gpu in views)
            if message := self._excess(capped, claimed if counts_claims else 0, cap):
                draft.refuse(Reason.GUARDRAIL, source, (pattern,), message)
            for path, layer in self._removed_limits:
                if draft.settings.gpu.is_capped_by(pattern, path[-1]):
                    message = f"removes a limit that {source} caps at {cap.text}; set a limit instead"
                    draft.refuse(Reason.GUARDRAIL, layer.name, path, message)

    def _excess(self, names: set[str], claimed: int, cap: Quantity) -> str | None:
        """Return a message if these resources, plus `claimed` GPUs, total more than the cap."""
        for side, by_name in self._totals.items():
            held = {name: by_name[name] for name in names if name in by_name}
            if claimed:
                held["GPU claims and fractions"] = claimed * 1000
            if (total := sum(held.values())) > cap.milli:
                amount = from_milli(total, binary=cap.text.endswith("i")).text
                if self._later:
                    amount += f" with the operator's container {listing(self._later)}"
                return f"the pod's {side} of {listing(held)} total {amount}, above {cap.text}; ask for less"
        return None


def _removes_limit(name: str, field: Field) -> bool:
    """Return whether a layer removed a limit, or set it to zero, which the kubelet takes as no limit."""

    def is_limit(text: Any) -> bool:
        return text is not None and parse_quantity(text).milli > 0

    is_layer = field.layer.rank not in (Rank.POD, Rank.BUILT_IN)
    had_limit = any(is_limit(value) for _, value in field.claims[:-1])
    return is_layer and had_limit and not is_extended(name) and not is_limit(field.value)
