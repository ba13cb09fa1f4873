"""Works out how far the primary may grow before `maxResources` or a pod-level limit would deny the pod."""

from collections.abc import Iterator, Mapping

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.kube.quantity import MAX_INT64, from_milli
from podtailor.kube.resources import SIDES, amounts, containers_total, pod_total
from podtailor.kube.tree import Json, dig, put

# A trial amount. It exceeds any init container's or pod-level one, so a pod's total is sure to include it.
_HUGE = MAX_INT64 * 10**33


class Headroom:
    """The room that is left for the primary's resources. All amounts are in thousandths."""

    def __init__(self, resolved: Draft, primary: Container) -> None:
        self._settings, self._spec = resolved.settings, resolved.pod["spec"]
        self._primary = resolved.current(primary)

    def limit(self, name: str, side: str, wanted: int) -> int:
        """Return `wanted`, or as much of it as there is room for."""
        return min([wanted, *self._ceilings(name, side)])

    def take(self, name: str, by_side: Mapping[str, int]) -> None:
        """Count granted amounts as used, since one cap's glob may cover several resources."""
        for side, milli in by_side.items():
            self._spec, self._primary = self._with(name, side, milli)

    def _ceilings(self, name: str, side: str) -> Iterator[int]:
        spec, _ = self._with(name, side, _HUGE)
        gpu = self._settings.gpu
        # A limit also counts as the request where there is none.
        totals = [total for total in (pod_total(spec, each) for each in SIDES) if total[name] >= _HUGE]
        for _, guardrails in self._settings.guardrails:
            for pattern, cap in (guardrails.max_resources or {}).items():
                for total in totals if gpu.is_capped_by(pattern, name) else ():
                    held = sum(milli for other, milli in total.items() if gpu.is_capped_by(pattern, other))
                    yield cap.milli - (held - _HUGE)
        if dig(spec, ("resources", "limits", name)) is not None:
            requested = containers_total(spec, "requests")[name]
            yield amounts(spec, "limits")[name] - max(requested - _HUGE, 0)

    def _with(self, name: str, side: str, milli: int) -> tuple[Json, Json]:
        """Return copies of the pod's spec and its primary, with one amount replaced."""
        primary = put(self._primary, ("resources", side, name), from_milli(milli).text)
        listed = [primary if each is self._primary else each for each in self._spec["containers"]]
        return self._spec | {"containers": listed}, primary
