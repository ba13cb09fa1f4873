"""The models of a rule: when it applies, and what it does."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from podtailor.kube.failures import Cause
from podtailor.kube.names import quote
from podtailor.kube.quantity import Quantity
from podtailor.policy.attempts import MAX_ATTEMPT
from podtailor.policy.devices.gpus import standard_name
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.substitution import labels_of
from podtailor.policy.problems import Invalid, Problem
from podtailor.policy.spec.base_model import Model
from podtailor.policy.spec.values import (
    ENTRY,
    AmountValue,
    CauseName,
    Glob,
    GrowableResource,
    ResourceName,
    RuleFragment,
    SelectorValue,
)

PARTS = ("defaults", "override", "enforce")

_CAUSES = ", ".join(Cause)


class _Range(Model):
    """Has a `min` and a `max`, either of which may be left out. Both ends are included."""

    @cached_property
    def ends(self) -> list[int | None]:
        """The `min` and the `max`, with amounts in thousandths."""
        return [end.milli if isinstance(end, Quantity) else end for _, end in self]

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        low, high = self.ends
        if low is None and high is None:
            raise ValueError("needs a min, a max or both")
        if low is not None and high is not None and low > high:
            raise ValueError("its min is above its max, so it matches nothing; swap them")
        return self

    def holds(self, number: int) -> bool:
        """Return whether the number is in the range. An amount is given in thousandths."""
        low, high = self.ends
        return (low is None or low <= number) and (high is None or number <= high)


class AttemptRange(_Range):
    """Attempts, counted from 1. Both ends are included."""

    min: int | None = Field(None, ge=1, le=MAX_ATTEMPT, description="The first attempt that matches.")
    max: int | None = Field(None, ge=1, le=MAX_ATTEMPT, description="The last attempt that matches.")


class CountRange(_Range):
    """A number of failures. Both ends are included."""

    min: int | None = Field(None, ge=0, le=MAX_ATTEMPT, description="The fewest that match.")
    max: int | None = Field(None, ge=0, le=MAX_ATTEMPT, description="The most that match.")


class AmountRange(_Range):
    """Amounts of a resource. Both ends are included."""

    min: AmountValue | None = Field(None, description="The least that matches.")
    max: AmountValue | None = Field(None, description="The most that matches.")


class When(Model):
    """Which pods a rule applies to, as the author's own layers leave them. All parts must match."""

    pod_selector: SelectorValue = Field((), description="Selects pods by their labels.")
    gpu: bool | None = Field(None, description="True for pods with a GPU in any container, false for others.")
    namespaces: list[Glob] | None = Field(None, min_length=1, description="Globs of namespace names.")
    tasks: list[Glob] | None = Field(None, min_length=1, description="Globs of task names.")
    accelerators: list[Glob] | None = Field(
        None, min_length=1, description="Globs, one of which an accelerator that the pod asks for must match."
    )
    roles: list[Annotated[str, ENTRY]] | None = Field(
        None, min_length=1, description="Roles in a distributed job. A plain task pod is `task`."
    )
    attempt: AttemptRange | None = Field(None, description="Which attempts of a task, counted from 1.")
    failures: dict[CauseName, Annotated[CountRange, ENTRY]] | None = Field(
        None, min_length=1, description=f"How often the task has failed so far, by cause: {_CAUSES}."
    )
    requests: dict[ResourceName, Annotated[AmountRange, ENTRY]] | None = Field(
        None, min_length=1, description="The primary's requests, after other rules, history and growth."
    )


class Growth(Model):
    """How one resource grows with each retry."""

    factor: float = Field(ge=1, description="What each retry multiplies the request and the limit by.")
    max: AmountValue = Field(description="Where growth stops.")
    after: list[CauseName] | None = Field(
        None, min_length=1, description=f"Grow only after these causes of failure, and Unknown: {_CAUSES}."
    )


class CpuFromHistory(Model):
    """Lowers the cpu request to the profile's. It has no settings, so write `cpu: {}`."""


class MemoryFromHistory(Model):
    """Gives the memory request and limit the profile's values. A limit is only ever raised."""

    max: AmountValue = Field(description="The most that a request or a limit is raised to.")


class SizeFromHistory(Model):
    """The resources that follow the task's TaskProfile."""

    cpu: CpuFromHistory | None = Field(None, description="Write `{}` to lower the cpu request.")
    memory: MemoryFromHistory | None = Field(None, description="Sets the request, and may raise the limit.")

    @model_validator(mode="after")
    def _names_a_resource(self) -> Self:
        if self.cpu is None and self.memory is None:
            raise ValueError("names no resource; write `memory: {max: 256Gi}`, `cpu: {}` or both")
        return self


class Rule(Model):
    """Fragments for every pod that matches. A rule may not set GPU counts."""

    name: str = Field(min_length=1, max_length=253, description="Shown in denials and explanations.")
    when: When | None = Field(None, description="Which pods the rule applies to. By default, all.")
    defaults: RuleFragment | None = Field(None, description="A fragment merged under the pod.")
    override: RuleFragment | None = Field(
        None, description="A fragment merged over the pod, and under its annotations."
    )
    enforce: RuleFragment | None = Field(
        None, description="A fragment merged over everything. Its placement only narrows."
    )
    grow_on_retry: dict[GrowableResource, Annotated[Growth, ENTRY]] | None = Field(
        None, description="Multiplies the primary's cpu, memory or ephemeral-storage on each retry."
    )
    size_from_history: SizeFromHistory | None = Field(
        None, description="Sizes the primary from the TaskProfile that `podtailor recommend` wrote for it."
    )

    @field_validator("grow_on_retry")
    @classmethod
    def _names_each_once(cls, growth: dict[str, Growth]) -> dict[str, Growth]:
        by_name: dict[str, Growth] = {}
        for written, entry in growth.items():
            if (name := standard_name(written) or written) in by_name:
                raise ValueError(f"{quote(written)} is a duplicate of {name}; keep one")
            by_name[name] = entry
        return by_name

    @model_validator(mode="after")
    def _cannot_trigger_itself(self) -> Self:
        if isinstance(self.when, When) and self.when.requests and (problems := list(self._triggers())):
            raise Invalid(problems)
        return self

    def _triggers(self) -> Iterator[Problem]:
        why = "which could change the rules that match; move that to a rule without when.requests"
        if self.grow_on_retry:
            yield Problem(("growOnRetry",), f"a rule that matches on requests may not grow them, {why}")
        if self.size_from_history:
            yield Problem(("sizeFromHistory",), f"a rule that matches on requests may not size them, {why}")
        for part, fragment in self.fragments():
            held = {
                "containers": fragment.containers,
                "resources": fragment.amounts,
                "labels": labels_of(fragment),
            }
            for what in filter(held.get, held):
                yield Problem((part,), f"a rule that matches on requests may not set {what}, {why}")

    @cached_property
    def conditions(self) -> tuple[tuple[str, Any], ...]:
        """The name and the value of each field of `when` that is set."""
        given = self.when.model_fields_set if self.when else ()
        return tuple((name, value) for name, value in self.when or () if name in given)

    @property
    def matches_on_requests(self) -> bool:
        return bool(self.when and self.when.requests)

    @property
    def depends_on_failures(self) -> bool:
        """Whether it has `when.failures` or an `after`, which work only with the failure watch."""
        growths = (self.grow_on_retry or {}).values()
        return bool(self.when and self.when.failures) or any(growth.after for growth in growths)

    @property
    def depends_on_attempt(self) -> bool:
        is_conditional = self.when and (self.when.attempt or self.when.failures)
        return bool(is_conditional or self.grow_on_retry or self.size_from_history)

    def fragments(self) -> Iterator[tuple[str, Fragment]]:
        """Yield the name and the fragment of each of `defaults`, `override` and `enforce` that is set."""
        return ((part, getattr(self, part)) for part in PARTS if getattr(self, part))
