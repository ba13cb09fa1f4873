"""Adds up who asks for what, and finds the templates and accelerators that nobody asks for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from podtailor.kube.tree import mapping_at
from podtailor.policy.catalog.objects import CLUSTER_POLICY
from podtailor.policy.files.config import Config, Document
from podtailor.policy.flyte import task_names

COLUMNS = ("namespace", "project", "domain", "template", "accelerator", "task")


class UseOutcome(StrEnum):
    ADMITTED = "admitted"
    DENIED = "denied"
    FAILED = "failed"  # podtailor could not decide
    AUDITED = "audited"  # allowed unchanged, in an audited namespace


class PodScope(NamedTuple):
    """What decides which policies apply to a pod. A label that it lacks is None."""

    namespace: str
    project: str | None
    domain: str | None


class Use(NamedTuple):
    """What one pod or job asked for, and what it got."""

    scope: PodScope
    task: str
    templates: tuple[str, ...]
    accelerators: tuple[str, ...]
    gpus: tuple[tuple[str, int], ...]  # granted, by resource
    result: UseOutcome
    cause: tuple[str, str] = ("", "")  # of a refusal: its reason, and the annotation or layer at fault
    is_job: bool = False
    would_deny: tuple[str, ...] = ()  # the policies that an audit found would deny it
    last_failure: str = ""  # of a retry: why the pod before it failed


@dataclass
class Examples:
    """The first message of each kind of refusal. A Use has no message, so that similar ones are equal."""

    refusals: dict[tuple[str, str], str] = field(default_factory=dict)  # by `Use.cause`
    audits: dict[tuple[str, str], str] = field(default_factory=dict)  # by policy and namespace

    def add(self, use: Use, error: str | None, denials: Mapping[str, str]) -> None:
        if error is not None:
            self.refusals.setdefault(use.cause, error)
        for policy, message in denials.items():
            self.audits.setdefault((policy, use.scope.namespace), message)


@lru_cache(maxsize=1024)
def task_of(label: str) -> str:
    """Return a `task-name` label without the suffix that the SDK gives each size of a task."""
    return min(task_names({"metadata": {"labels": {"task-name": label}}}, None), key=len)


@dataclass
class Tally:
    pods: int = 0  # a refused job counts as one
    refused: int = 0
    gpus: Counter[str] = field(default_factory=Counter)

    def add(self, use: Use, times: int) -> None:
        self.pods += times
        self.refused += times if use.result in (UseOutcome.DENIED, UseOutcome.FAILED) else 0
        self.gpus.update({name: count * times for name, count in use.gpus})


class Definition(NamedTuple):
    what: str  # template or accelerator
    name: str
    kind: str  # of the object that defines it
    object: str
    namespace: str  # empty for a cluster policy


class UsageCounts:
    def __init__(self, by: Sequence[str]) -> None:
        self.by = by
        self.total = Tally()
        self.results: Counter[UseOutcome] = Counter()
        self.admitted_jobs = 0
        self.rows: dict[tuple[str, ...], Tally] = {}
        self.refusals: Counter[tuple[UseOutcome, str, str]] = Counter()
        self.would_deny: Counter[tuple[str, str]] = Counter()  # by policy and namespace
        self.retries: Counter[str] = Counter()  # by why the attempt before ended
        self._asked: set[tuple[PodScope, str, str]] = set()  # where, what and its name

    @property
    def namespaces(self) -> set[str]:
        return {scope.namespace for scope, _, _ in self._asked}

    def add(self, use: Use, times: int = 1) -> None:
        self._asked.update((use.scope, "template", name) for name in use.templates)
        self._asked.update((use.scope, "accelerator", name) for name in use.accelerators)
        self.would_deny.update({(policy, use.scope.namespace): times for policy in use.would_deny})
        if use.result in (UseOutcome.DENIED, UseOutcome.FAILED):
            self.refusals[use.result, *use.cause] += times
        elif use.is_job:  # its pods are counted as they come
            self.admitted_jobs += times
            return
        self.results[use.result] += times
        if use.last_failure:
            self.retries[use.last_failure] += times
        self.total.add(use, times)
        values = {
            **{column: [value or ""] for column, value in use.scope._asdict().items()},
            "template": dict.fromkeys(use.templates or [""]),
            "accelerator": [",".join(use.accelerators)],
            "task": [use.task],
        }
        for key in product(*(values[column] for column in self.by)):
            self.rows.setdefault(key, Tally()).add(use, times)

    def unused(self, config: Config, default_namespace: str) -> list[Definition]:
        """Return the templates and accelerators that no pod used, including those that another hides."""
        used = {_definition_of(config, *asked) for asked in self._asked}
        defined = (each for doc in config.documents for each in _definitions_in(doc, default_namespace))
        extended = set(_extended(config.documents))
        return sorted(
            each
            for each in defined
            if each not in used and not (each.what == "accelerator" and each.name in extended)
        )


def _definition_of(config: Config, scope: PodScope, what: str, name: str) -> Definition | None:
    """Return the template or accelerator that this name means to a pod in that scope."""
    settings, namespace = config.catalog.settings(*scope), scope.namespace
    found = settings.template(name) if what == "template" else settings.accelerators.get(name)
    if found is None:
        return None
    kind, holder, _ = found.origin
    if kind == CLUSTER_POLICY:
        namespace = ""
    elif kind == "PodTemplate" and name not in settings.native:
        namespace = config.catalog.shared_namespace or ""
    return Definition(what, name, kind, holder, namespace)


def _definitions_in(document: Document, default_namespace: str) -> Iterator[Definition]:
    holder = document.value["metadata"]["name"]
    where = document.kind, holder, document.namespace(default_namespace)
    if document.kind == "PodTemplate":
        yield Definition("template", holder, *where)
    for what in ("template", "accelerator"):
        names = mapping_at(document.value, ("spec", f"{what}s"))  # A stored policy may be invalid.
        yield from (Definition(what, name, *where) for name in names)


def _extended(documents: Iterable[Document]) -> Iterator[object]:
    """Yield the names of accelerators that others extend. Those are in use even if no pod names them."""
    for document in documents:
        specs = mapping_at(document.value, ("spec", "accelerators")).values()
        yield from (str(spec.get("extends")) for spec in specs if isinstance(spec, dict))
