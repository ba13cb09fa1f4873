"""Works out which sizes the primary may have under the caps, a pod-level limit and any LimitRange."""

from collections.abc import Iterator, Mapping

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.kube.quantity import MAX_INT64, Quantity, from_milli
from podtailor.kube.resources import SIDES, amounts, containers_total, pod_total
from podtailor.kube.tree import Json, dig, put
from podtailor.policy.catalog.limit_ranges import LimitRangeItem

# To find the other containers' part of a pod's total, give the primary this amount and subtract it again.
# It must exceed every init container's and pod-level amount, or the total might leave it out.
_HUGE = MAX_INT64 * 10**33


class Headroom:
    """The room that is left for the primary's resources. All amounts are in thousandths."""

    def __init__(self, resolved: Draft, primary: Container) -> None:
        self._settings, self._budget = resolved.settings, resolved.budget
        self._spec = resolved.request.with_later_containers(resolved.pod["spec"])
        self._primary = resolved.current(primary)

    def limit(self, name: str, side: str, wanted: int) -> int:
        """Return `wanted`, or as much of it as there is room for."""
        return min([wanted, *self._ceilings(name, side)])

    def within_ratio(self, name: str, limit: int, request: int) -> int:
        """Return `limit`, or as much of it as every `maxLimitRequestRatio` allows beside this request."""
        for item in self._settings.limit_ranges:
            if ratio := item.max_ratio.get(name):
                most = self._seen_by(item, name, "requests", request) * ratio.milli // 1000 - _margin(ratio)
                if (most := most - self._others(item, name, "limits")) < limit:
                    limit = most - most % _step(name)
        return limit

    def least_request(self, name: str, limit: int) -> int:
        """Return the lowest request that every LimitRange allows beside this limit, which is 0 for none."""
        least = 0
        for item in self._settings.limit_ranges:
            if name in item.min:
                least = max(least, item.min[name].milli - self._others(item, name, "requests"))
            if (ratio := item.max_ratio.get(name)) and ratio.milli > 0:
                needed = -(-self._seen_by(item, name, "limits", limit) * 1000 // ratio.milli) + _margin(ratio)
                needed -= self._others(item, name, "requests")
                least = max(least, needed + -needed % _step(name))
        return least

    def take(self, name: str, by_side: Mapping[str, int]) -> None:
        """Count granted amounts as used, since one cap's glob may cover several resources."""
        for side, milli in by_side.items():
            self._spec, self._primary = self._with(name, side, milli)

    def _ceilings(self, name: str, side: str) -> Iterator[int]:
        """Yield the most that each cap, pod-level limit and LimitRange leaves for this request or limit."""
        spec, _ = self._with(name, side, _HUGE)
        gpu = self._settings.gpu
        # A limit also counts as the request where there is none.
        totals = [total for total in (pod_total(spec, each) for each in SIDES) if total[name] >= _HUGE]
        for _, guardrails in self._settings.guardrails:
            self._budget.check()
            for pattern, cap in (guardrails.max_resources or {}).items():
                for total in totals if gpu.is_capped_by(pattern, name) else ():
                    held = sum(milli for other, milli in total.items() if gpu.is_capped_by(pattern, other))
                    yield cap.milli - (held - _HUGE)
        if dig(spec, ("resources", "limits", name)) is not None:
            requested = containers_total(spec, "requests")[name]
            yield amounts(spec, "limits")[name] - max(requested - _HUGE, 0)
        for item in self._settings.limit_ranges:
            if name in item.max:
                yield item.max[name].milli - self._others(item, name, side)

    def _seen_by(self, item: LimitRangeItem, name: str, side: str, milli: int) -> int:
        """Return the amount that a LimitRange's entry would judge, if the primary had `milli`."""
        self._budget.check()
        return containers_total(self._with(name, side, milli)[0], side)[name] if item.type == "Pod" else milli

    def _others(self, item: LimitRangeItem, name: str, side: str) -> int:
        """Return how much the containers that run beside the primary count toward a LimitRange's entry."""
        return self._seen_by(item, name, side, _HUGE) - _HUGE

    def _with(self, name: str, side: str, milli: int) -> tuple[Json, Json]:
        """Return copies of the pod's spec and its primary, with one amount replaced."""
        primary = put(self._primary, ("resources", side, name), from_milli(milli).text)
        listed = [primary if each is self._primary else each for each in self._spec["containers"]]
        return self._spec | {"containers": listed}, primary


def _margin(ratio: Quantity) -> int:
    """The API server divides in floating point, and may refuse a pod exactly at a ratio like 1.1."""
    return 0 if ratio.is_whole else 1


def _step(name: str) -> int:
    """Return what an amount that follows from a ratio is rounded to: a thousandth of a core, or 1Mi."""
    return 1 if name == "cpu" else 1000 * 1024**2
