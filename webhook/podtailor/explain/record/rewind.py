"""Undoes what a stored pod's record lists, to get back the pod as it arrived."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from podtailor.engine.copied_requests import POD_LIMITS, POD_REQUESTS, is_container_amount, on_side
from podtailor.engine.jobs.reading import read_job
from podtailor.engine.jobs.restated import with_restated
from podtailor.engine.jobs.templates import with_pod, with_role
from podtailor.engine.pods import shape_problems
from podtailor.engine.record import TOO_LONG
from podtailor.explain.record.provenance import affinity_label, fields_of
from podtailor.explain.record.reader import Change, has_record, read_condition, read_record
from podtailor.explain.subject import is_only_checked
from podtailor.kube.jobs import is_job
from podtailor.kube.node_fit import NODE_NAME
from podtailor.kube.placement import ANY_NODE, TERMS_PATH, Placement, Term
from podtailor.kube.pod_sets import role_of_pod
from podtailor.kube.schema import STRUCTS
from podtailor.kube.tree import Entry, Json, Path, dig, put, show_field
from podtailor.policy.annotations.keys import APPLIED_PATH, GROWN_FROM_PATH, SIZED_FROM_PATH
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.fragments.merge_rules import identity_of
from podtailor.policy.redaction import HIDDEN
from podtailor.policy.spec.profile import ASKED_LABEL

_SIZING_MARKS = (GROWN_FROM_PATH, SIZED_FROM_PATH, ("metadata", "labels", ASKED_LABEL))


class Rewound(NamedTuple):
    manifest: Json
    gaps: list[str]  # what could not be undone, and why


class _CannotUndo(Exception):
    """A recorded change can't be undone. The message says why."""


def as_created(pod: Json) -> Json:
    """Return a stored pod without the scheduler's choice of a node, which came after admission."""
    return put(pod, ("spec", "nodeName"), None) if pod.get("status") else pod


def rewind(stored: Json, gpu: GpuSettings) -> Rewound:
    """Return the pod or job as it was before podtailor. A field that can't be undone stays as it is."""
    if is_job(stored):
        return _rewind_job(stored, gpu)
    if role_of_pod(stored.get("metadata") or {}).is_tailored:
        return Rewound(as_created(stored), ["it keeps what its job was given, so rewind the job instead"])
    return _rewind_pod(as_created(stored))


def _rewind_job(job: Json, gpu: GpuSettings) -> Rewound:
    gaps = []
    # The job's own record lists only the Kueue labels that rules gave it.
    for change in record.changes if (record := read_record(job)) else ():
        if change.path[:-1] == ("metadata", "labels") and isinstance(change.previous, str | None):
            job = put(job, change.path, change.previous)
    job = put(job, APPLIED_PATH, None)
    for pod_set, stored in () if is_only_checked(job) else read_job(job).pods:
        pod, own_gaps = _rewind_pod(stored)
        gaps += [f"role {pod_set.title}: {gap}" for gap in own_gaps]
        job = with_pod(job, pod_set, with_role({"metadata": {}} | pod, None))
        job = with_restated(job, pod_set, stored, pod, gpu)
    return Rewound(job, gaps)


def _rewind_pod(stored: Json) -> Rewound:
    pod = without_record = put(stored, APPLIED_PATH, None)
    if (record := read_record(stored)) is None:
        return Rewound(pod, ["its record can't be read"] if has_record(stored) else [])
    gaps = ["its record was truncated, so changes may be missing from it"] if record.truncated else []
    # Short paths first: removing an added container also removes the fields inside it.
    changes = sorted([*record.changes, *_copied_requests(stored, record.changes)], key=lambda c: len(c.path))
    for change in changes:
        try:
            pod = _undo(pod, change, changes)
        except _CannotUndo as why:
            gaps.append(f"{show_field(change.path)} {why}")
        except (TypeError, AttributeError, KeyError, IndexError):  # anyone can forge a record
            gaps.append(f"{show_field(change.path)} is no field of this pod")
    for path in _SIZING_MARKS:  # even if the record was truncated
        pod = put(pod, path, None)
    pod = _without_consequences(pod, {change.path for change in changes})
    if problems := shape_problems(pod):
        return Rewound(without_record, [f"undoing its record gives no sound pod: {problems[0]}"])
    return Rewound(pod, gaps)


def _copied_requests(stored: Json, changes: Sequence[Change]) -> Iterator[Change]:
    """Yield the requests that the API server filled in because a layer added a limit."""
    recorded = {change.path for change in changes}
    added = {change.path: change.layer for change in changes if change.previous is None}
    values = dict(fields_of(stored))
    for path, layer in added.items():
        if is_container_amount(path, "limits"):
            request = on_side(path, "requests")
            if request not in recorded and values.get(request) == values.get(path):
                yield Change(request, layer, None)
    pod_limits = [(*POD_LIMITS, name) for name in dig(stored, POD_LIMITS) or ()]
    if pod_limits and all(path in added for path in pod_limits):
        requests = ((*POD_REQUESTS, name) for name in dig(stored, POD_REQUESTS) or ())
        yield from (Change(path, added[pod_limits[0]], None) for path in requests if path not in recorded)


def _undo(pod: Json, change: Change, changes: Sequence[Change]) -> Json:
    path, previous = change.path, change.previous
    if previous == HIDDEN:
        raise _CannotUndo("had a value that records hide")
    if previous == TOO_LONG:
        raise _CannotUndo("had a value too long for the record")
    if len(path) < 2:
        raise KeyError(path)
    if (label := affinity_label(path)) is not None:
        if path[-1] == Entry(label):
            return _with_condition(pod, label, previous)
        if any(other.path == (*TERMS_PATH, Entry(label)) for other in changes):
            return pod  # undoing that one clears the label
        raise _CannotUndo("is mixed with the pod's own condition on that label")
    if isinstance(path[-1], Entry) and path[-1] != Entry(path[-1].key):
        return pod  # a duplicate entry, which would only be dropped again
    restored: Json = _set(pod, "PodTemplateSpec", path, previous)
    return restored


def _set(holder: Any, kind: str, path: Path, value: Any) -> Any:
    """Return a copy of `holder`, whose schema type is `kind`, with `value` at `path`. None removes it."""
    step, rest = path[0], path[1:]
    if not isinstance(step, Entry):
        inner = STRUCTS[kind]["fields"].get(step, "any") if kind in STRUCTS else "any"
        return put(holder, (step,), _set(dig(holder, (step,)), inner, rest, value) or None if rest else value)
    entries = list(holder or ())
    identify = (lambda container: container["name"]) if kind == "[]Container" else identity_of(kind[2:])
    places = [place for place, entry in enumerate(entries) if identify(entry) == step.key]
    if not places:
        return entries if rest or value is None else [*entries, value]
    entry = _set(entries[places[-1]], kind[2:], rest, value) if rest else value
    entries[places[-1] : places[-1] + 1] = [] if entry is None else [entry]
    return entries


def _with_condition(pod: Json, label: str, words: str | None) -> Json:
    """Return the pod with the recorded condition on a node label in every affinity term. None removes it."""
    requirements = [] if words is None else read_condition(label, words)
    if requirements is None or label == NODE_NAME:
        raise _CannotUndo("is recorded in words that don't give the terms back")
    restored = Placement({}, (Term.read({"matchExpressions": requirements}),) if requirements else ANY_NODE)
    terms = (Placement.read(pod).without({label}) & restored).terms
    return put(pod, TERMS_PATH, None if terms is ANY_NODE else [term.to_json() for term in terms])


def _without_consequences(pod: Json, undone: set[Path]) -> Json:
    """Remove what the API server derived from the undone fields. It did so after the record was written."""
    if ("spec", "runtimeClassName") in undone and ("spec", "overhead") not in undone:
        pod = put(pod, ("spec", "overhead"), None)
    if ("spec", "serviceAccountName") in undone and dig(pod, ("spec", "serviceAccount")):
        pod = put(pod, ("spec", "serviceAccount"), pod["spec"].get("serviceAccountName"))
    return pod
