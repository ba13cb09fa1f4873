"""Looks up accelerators across a namespace's policies, and resolves what each one `extends`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from podtailor.kube.names import quote
from podtailor.kube.tree import Json
from podtailor.policy.fragments.layers import Origin
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.lazy import LazyMapping, lazy
from podtailor.policy.problems import nearest
from podtailor.policy.spec import models

# Each says how a GPU is asked for, so giving one replaces both.
_DEVICE_FIELDS = ("resource", "claimTemplate")
# Every accelerator of a large policy may extend a misspelt name, so each search for a near one is bounded.
_MAX_NAMES_TO_COMPARE = 100


class ResolvedAccelerator(NamedTuple):
    """An accelerator as a namespace sees it, with `extends` resolved."""

    origin: Origin
    spec: models.Accelerator  # includes the fields that it inherits by `extends`
    fault: str | None = None  # why it can't be used
    warning: str | None = None


class _MergedFields(NamedTuple):
    written: Json
    unresolved: tuple[int, str] | None = None  # where `extends` fails: the policy's place, and the name


class PolicyAccelerators(LazyMapping[ResolvedAccelerator]):
    """One policy's accelerators as written, before `extends` is resolved. `written` must be valid."""

    def __init__(self, written: Json, origin: Origin) -> None:
        super().__init__(
            written, lambda _, spec: ResolvedAccelerator(origin, models.Accelerator.model_validate(spec))
        )
        self.origin = origin

    @lazy
    def asking_for_devices(self) -> list[str]:
        """Return the names of the accelerators that may have a resource or a claim template."""
        fields = ("extends", *_DEVICE_FIELDS)
        return [name for name, spec in self.written.items() if any(map(spec.get, fields))]

    @lazy
    def extending(self) -> list[str]:
        return [name for name, spec in self.written.items() if spec.get("extends")]

    @lazy
    def devices(self) -> dict[str, dict[str, str]]:
        """Return field → name → value, for the device fields of accelerators that extend nothing."""
        plain = [(name, spec) for name, spec in self.written.items() if not spec.get("extends")]
        return {field: {n: spec[field] for n, spec in plain if spec.get(field)} for field in _DEVICE_FIELDS}


class Accelerators(Mapping[str, ResolvedAccelerator]):
    """A view of several policies' accelerators, in which a later policy's replaces an earlier one's."""

    def __init__(self, policies: Sequence[PolicyAccelerators]) -> None:
        self._policies = list(filter(None, policies))
        self._compiled: dict[str, ResolvedAccelerator] = {}
        self._extended: dict[tuple[int, str], _MergedFields] = {}

    def __getitem__(self, name: str) -> ResolvedAccelerator:
        if name not in self._compiled:
            if (place := self._last_with(name, len(self._policies))) is None:
                raise KeyError(name)
            self._compiled[name] = self._compile(place, name)
        return self._compiled[name]

    def __contains__(self, name: object) -> bool:
        return any(name in policy for policy in self._policies)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(chain(*self._policies)))

    def __len__(self) -> int:
        return len(set(chain(*self._policies)))

    @lazy
    def resources(self) -> frozenset[str]:
        """Return the resources that the accelerators count."""
        return self._values_of("resource") - {NONE}

    @lazy
    def claim_templates(self) -> frozenset[str]:
        return self._values_of("claimTemplate")

    def _values_of(self, field: str) -> frozenset[str]:
        """Return the accelerators' values of a field. Every pod needs these, so none is compiled for it."""
        values: dict[str, str | None] = {}
        for place, policy in enumerate(self._policies):
            for name in values.keys() & policy.written.keys():
                del values[name]
            values |= policy.devices[field]
            values |= {name: self._definition(place, name).written.get(field) for name in policy.extending}
        return frozenset(filter(None, values.values()))

    def _last_with(self, name: str, before: int) -> int | None:
        return next((place for place in reversed(range(before)) if name in self._policies[place]), None)

    def _compile(self, place: int, name: str) -> ResolvedAccelerator:
        policy, (written, unresolved) = self._policies[place], self._definition(place, name)
        fault = f"extends {quote(unresolved[1])}, {self._why_unresolved(*unresolved)}" if unresolved else None
        if all(map(written.get, _DEVICE_FIELDS)):
            fault = "has both `resource` and `claimTemplate`; remove one"
        if written is not policy.written[name]:
            return ResolvedAccelerator(policy.origin, models.Accelerator.model_validate(written), fault)
        earlier, warning = self._last_with(name, place), None
        had_fragment = earlier is not None and self._definition(earlier, name).written.get("fragment")
        if earlier is not None and had_fragment and not written.get("fragment"):
            warning = (
                f"replaces that of {self._policies[earlier].origin}, whose fragment is lost, so the pod "
                f"may land on any GPU; add `extends: {name}` to keep it"
            )
        return policy[name]._replace(fault=fault, warning=warning)

    def _why_unresolved(self, place: int, name: str) -> str:
        """Return why an accelerator in the policy at `place` can't extend the one with this name."""
        if name in self._policies[place]:
            return "but no earlier policy defines that name, and in this policy it makes a loop"
        if name in self:
            return "which only a later policy defines; define it in this policy or an earlier one"
        guess = nearest(name, islice(chain(*self._policies[: place + 1]), _MAX_NAMES_TO_COMPARE), cutoff=0.5)
        return "but no accelerator has that name" + (f"; did you mean {guess}?" if guess else "")

    def _definition(self, place: int, name: str) -> _MergedFields:
        """Return an accelerator's fields, merged over those of the accelerators that it extends."""
        extending: dict[tuple[int, str], Json] = {}
        while (base := self._extended.get((place, name))) is None:
            written = self._policies[place].written[name]
            if not written.get("extends"):
                base = _MergedFields(written)
                break
            extending[place, name] = written
            name, earlier = written["extends"], self._last_with(written["extends"], place)
            if earlier is not None:
                place = earlier
            elif name not in self._policies[place] or (place, name) in extending:
                base = _MergedFields({}, (place, name))
                break
        for key, written in reversed(extending.items()):
            given = {field: value for field, value in written.items() if value is not None}
            dropped = _DEVICE_FIELDS if any(map(given.get, _DEVICE_FIELDS)) else ()
            kept = {field: value for field, value in base.written.items() if field not in dropped}
            base = self._extended[key] = _MergedFields(kept | given, base.unresolved)
        return base
