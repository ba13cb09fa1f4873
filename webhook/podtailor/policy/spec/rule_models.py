"""The models of a rule: when it applies, and what it does."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from podtailor.kube.names import quote
from podtailor.policy.attempts import MAX_ATTEMPT
from podtailor.policy.devices.gpus import standard_name
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.substitution import labels_of
from podtailor.policy.problems import Invalid, Problem
from podtailor.policy.spec.base_model import Model
from podtailor.policy.spec.values import (
    ENTRY,
    AmountValue,
    Glob,
    GrowableResource,
    ResourceName,
    RuleFragment,
    SelectorValue,
)

PARTS = ("defaults", "override", "enforce")


def _check_range(low: int | None, high: int | None) -> None:
    if low is None and high is None:
        raise ValueError("needs a min, a max or both")
    if low is not None and high is not None and low > high:
        raise ValueError("its min is above its max, so it matches nothing; swap them")


class AttemptRange(Model):
    """Attempts, counted from 1. Both ends are included."""

    min: int | None = Field(None, ge=1, le=MAX_ATTEMPT, description="The first attempt that matches.")
    max: int | None = Field(None, ge=1, le=MAX_ATTEMPT, description="The last attempt that matches.")

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        _check_range(self.min, self.max)
        return self

    def holds(self, attempt: int) -> bool:
        return (self.min or 1) <= attempt <= (self.max or attempt)


class AmountRange(Model):
    """Amounts of a resource. Both ends are included."""

    min: AmountValue | None = Field(None, description="The least that matches.")
    max: AmountValue | None = Field(None, description="The most that matches.")

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        _check_range(self.min.milli if self.min else None, self.max.milli if self.max else None)
        return self

    def holds(self, milli: int) -> bool:
        return (not self.min or self.min.milli <= milli) and (not self.max or milli <= self.max.milli)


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
    requests: dict[ResourceName, Annotated[AmountRange, ENTRY]] | None = Field(
        None, min_length=1, description="The primary's requests, after every other rule and growth."
    )


class Growth(Model):
    """How one resource grows with each retry."""

    factor: float = Field(ge=1, description="What each retry multiplies the request and the limit by.")
    max: AmountValue = Field(description="Where growth stops.")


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

    def fragments(self) -> Iterator[tuple[str, Fragment]]:
        """Yield the name and the fragment of each of `defaults`, `override` and `enforce` that is set."""
        return ((part, getattr(self, part)) for part in PARTS if getattr(self, part))
