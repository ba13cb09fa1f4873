"""The TaskProfile: the size that a task's past runs suggest. Its CRD is generated from these models."""

import sys
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, ValidationError

from podtailor.kube.names import quote
from podtailor.kube.quantity import MAX_INT64, Quantity, QuantityError, from_milli, parse_quantity
from podtailor.kube.tree import Json
from podtailor.policy.problems import MAX_PROBLEMS, Problem
from podtailor.policy.spec.base_model import Model
from podtailor.policy.spec.errors import problems_in
from podtailor.policy.spec.values import AmountValue

TASK_PROFILE = "TaskProfile"
ASKED_LABEL = "podtailor.io/asked"
# Flyte's labels that name a task, in the order of ProfileKey's fields.
TASK_LABELS = ("project", "domain", "task-name")
# However little a task has used, its request is divided by no more than this.
MAX_REDUCTION = 4


class Asked(NamedTuple):
    """The size that a task asks for, which its history is filed under. A resource that it lacks is 0."""

    millicores: int
    memory_bytes: int

    @classmethod
    def of(cls, cpu: Quantity | None, memory: Quantity | None) -> Self:
        millicores, memory_bytes = cpu.milli if cpu else 0, -(-memory.milli // 1000) if memory else 0
        return cls(min(max(millicores, 0), MAX_INT64), min(max(memory_bytes, 0), MAX_INT64))

    @classmethod
    def from_label(cls, value: str) -> Self | None:
        """Read a value of the label `podtailor.io/asked`. Return None if it is not one."""
        cpu, _, memory = value.partition("_")
        try:
            return cls.of(parse_quantity(cpu), parse_quantity(memory))
        except QuantityError:
            return None

    @property
    def label(self) -> str:
        """The value of the label `podtailor.io/asked`, such as `8_64Gi`. Equal sizes give equal text."""
        return f"{from_milli(self.millicores).text}_{memory_text(self.memory_bytes)}"


@lru_cache(maxsize=1024)
def memory_text(memory_bytes: int) -> str:
    """Return the shortest exact spelling of an amount of memory: `64Gi`, or `2G`."""
    decimal = (
        f"{memory_bytes // 1000**power}{suffix}"
        for power, suffix in enumerate("kMGT", 1)
        if memory_bytes % 1000**power == 0
    )
    return min((from_milli(memory_bytes * 1000, binary=True).text, *decimal), key=len)


def rounded_memory(memory_bytes: float) -> str:
    """Spell an amount of memory for people, to about three digits: `15.6Gi`."""
    power = min(max((int(memory_bytes).bit_length() - 1) // 10, 2), 4)
    amount = round(memory_bytes / 1024**power, 2)
    return f"{amount:{'.0f' if amount >= 99.95 else '.3g'}}{'MGT'[power - 2]}i"


def _above_zero(amount: Quantity) -> Quantity:
    if not amount.milli:
        raise ValueError("is 0; write a larger amount, or leave it out")
    return amount


def _a_day(written: str) -> str:
    try:
        return date.fromisoformat(written).isoformat()
    except ValueError:
        raise ValueError(f"{quote(written)} is not a day; write it as 2026-01-31") from None


_Recommended = Annotated[AmountValue, AfterValidator(_above_zero)]


class AskedAmounts(Model):
    cpu: AmountValue | None = Field(None, description="The cpu limit, or else the request. 0 if unset.")
    memory: AmountValue | None = Field(None, description="The memory limit, or else the request. 0 if unset.")


class ProfileRequests(Model):
    cpu: _Recommended | None = Field(None, description="The cpu request.")
    memory: _Recommended | None = Field(None, description="The memory request.")


class ProfileLimits(Model):
    memory: _Recommended | None = Field(None, description="The memory limit.")


class Evidence(Model):
    runs: int = Field(0, ge=0, description="How many runs the sizes come from.")
    kills: int = Field(0, ge=0, description="How many of them were seen to be killed for lack of memory.")
    largest_peak: AmountValue | None = Field(None, description="The most memory that one of them used.")
    last_run: Annotated[str, AfterValidator(_a_day)] | None = Field(
        None, description="The day, in UTC, on which the latest of them ended."
    )
    history: list[str] | None = Field(
        None, description="One line for each run: its day, pod, peak memory, mean cpu, and any kill."
    )


class TaskProfileSpec(Model):
    """The size that a task's past runs suggest. It applies only where a rule has `sizeFromHistory`."""

    project: str = Field("", max_length=63, description="The pod's label `project`.")
    domain: str = Field("", max_length=63, description="The pod's label `domain`.")
    task: str = Field(min_length=1, max_length=63, description="The pod's label `task-name`.")
    asked: AskedAmounts = Field(description="The size that this is the history of. All of it must be equal.")
    requests: ProfileRequests | None = Field(None, description="The requests to give. Set after three runs.")
    limits: ProfileLimits | None = Field(None, description="Set only if `asked` has proved too small.")
    evidence: Evidence | None = Field(None, description="The runs that `podtailor recommend` went by.")


class ProfileKey(NamedTuple):
    """What a profile is looked up by, within its namespace."""

    project: str
    domain: str
    task: str
    asked: str  # as `Asked.label` spells it


class Profile(NamedTuple):
    """A TaskProfile without its list of runs, which is small enough for a replica to keep 20,000."""

    name: str
    key: ProfileKey | None  # None if the profile is too broken to say which task it is for
    problems: tuple[Problem, ...] = ()  # a profile with problems has no sizes
    cpu_request: Quantity | None = None
    memory_request: Quantity | None = None
    memory_limit: Quantity | None = None
    runs: int = 0  # 0 where a profile was written by hand, with no evidence
    largest_peak: Quantity | None = None
    last_run: date | None = None


def read_profile(obj: Json) -> Profile:
    """Check a TaskProfile object and return its slim form. An invalid one comes back with its problems."""
    name, written = obj["metadata"].get("name", ""), obj.get("spec") or {}
    try:
        spec = TaskProfileSpec.model_validate(written)
    except ValidationError as error:
        problems = islice(problems_in(error, TaskProfileSpec), MAX_PROBLEMS)
        return Profile(name, _key_of_invalid(written), tuple(each.under("spec") for each in problems))
    requests, evidence = spec.requests or _NO_REQUESTS, spec.evidence or _NO_EVIDENCE
    return Profile(
        name,
        _key(spec),
        cpu_request=requests.cpu,
        memory_request=requests.memory,
        memory_limit=spec.limits.memory if spec.limits else None,
        runs=evidence.runs,
        largest_peak=evidence.largest_peak,
        last_run=date.fromisoformat(evidence.last_run) if evidence.last_run else None,
    )


_NO_REQUESTS, _NO_EVIDENCE = ProfileRequests.model_validate({}), Evidence.model_validate({})


def _key(spec: TaskProfileSpec) -> ProfileKey:
    asked = Asked.of(spec.asked.cpu, spec.asked.memory).label
    # Thousands of profiles share a few projects, domains and sizes.
    return ProfileKey(sys.intern(spec.project), sys.intern(spec.domain), spec.task, sys.intern(asked))


def _key_of_invalid(written: object) -> ProfileKey | None:
    """Return the key if its own fields are sound, so that the task's pods can be told of the problem."""
    if not isinstance(written, dict):
        return None
    try:
        return _key(TaskProfileSpec.model_validate({name: written.get(name) for name in ProfileKey._fields}))
    except ValidationError:
        return None
