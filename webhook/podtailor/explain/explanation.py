"""Everything that `explain` says about one pod or job. The fields of these classes are its JSON keys."""

from dataclasses import dataclass, field

from podtailor.engine.admit import admit
from podtailor.engine.audit import AuditResult
from podtailor.engine.decision import Decision, Outcome
from podtailor.engine.jobs.restated import restated_changes
from podtailor.engine.wording import as_warnings
from podtailor.explain.cluster_view import ClusterView
from podtailor.explain.held import Held, why_held
from podtailor.explain.history import decided_history, recorded_history
from podtailor.explain.record.drift import Drift, Present, drift_since
from podtailor.explain.record.provenance import Provenance, from_ledger, from_record
from podtailor.explain.record.reader import has_record, read_record
from podtailor.explain.retries import Retry, against_first_attempt, failures_of, is_retry, recorded_retry
from podtailor.explain.scheduling.kueue import KueueWait, kueue_wait
from podtailor.explain.scheduling.obstacles import Scheduling, judge_nodes, latest_events, scheduling_of
from podtailor.explain.scope import Exclusions, exclusions_for
from podtailor.explain.subject import (
    NOT_SENT,
    DecidedPod,
    decided_pods,
    has_selected_labels,
    is_only_checked,
    opt_in_of,
    pods_in,
    with_each_pod,
)
from podtailor.explain.trial import Trial
from podtailor.kube.jobs import is_job
from podtailor.kube.pod_sets import PodSet
from podtailor.kube.tree import Json, dig
from podtailor.policy.annotations.keys import APPLIED
from podtailor.policy.attempts import attempt_of, with_attempt
from podtailor.policy.devices.gpus import GpuSettings
from podtailor.policy.files.config import Config
from podtailor.policy.flyte import OPT_IN_LABEL
from podtailor.policy.fragments.layers import POD, built_in
from podtailor.policy.held import is_marked

_FOLLOWS = built_in("follows the template").id


@dataclass
class ExplainedAudit:
    origin: str
    problems: list[str]
    fields: list[Provenance]


@dataclass
class Decided:
    """What the engine decides under today's policies."""

    outcome: Outcome
    problems: list[str]
    fields: list[Provenance]
    warnings: list[str]
    audits: list[ExplainedAudit]


@dataclass
class Recorded:
    """What a stored pod's `podtailor.io/applied` says was decided."""

    state: str  # complete, truncated, unreadable or absent
    fields: list[Provenance] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    audits: dict[str, list[str]] = field(default_factory=dict)
    drift: list[Drift] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Explanation:
    """The explanation of a pod, of a job, or of one of a job's pod templates."""

    namespace: str
    name: str
    admission: Decided | None = None
    record: Recorded | None = None
    scheduling: Scheduling | None = None
    unread: list[str] = field(default_factory=list)
    kind: str = "Pod"
    role: str | None = None
    retry: Retry | None = None
    kueue: KueueWait | None = None
    roles: list["Explanation"] = field(default_factory=list)
    phase: str | None = None  # of a pod that was read from the cluster
    held: Held | None = None
    scope: Exclusions | None = None
    history: list[str] = field(default_factory=list)  # what `sizeFromHistory` gave it, in sentences


def explain_trial(trial: Trial, config: Config, cluster: ClusterView | None) -> Explanation:
    """Explain the engine's decision on a pod or job. The trial must have run with `whole_ledger`."""
    subject, decision = trial.subject, trial.decision
    pods = decided_pods(trial.given, decision)
    parts = [
        _explain_decided(trial, each, first, config, cluster) for each, first in _with_firsts(trial, pods)
    ]
    if subject.is_job:
        admission = Decided(
            decision.outcome, _problems(decision), from_ledger(decision.fields), list(decision.warnings), []
        )
        whole = Explanation(subject.namespace, subject.name, admission, kind=subject.kind, roles=parts)
    else:
        [whole] = parts
    if whole.admission:
        whole.admission.warnings[:0] = trial.gap_warnings
    whole.held = why_held(subject.object, subject.namespace, trial.settings.faults, None)
    whole.scope = exclusions_for(subject.object, subject.namespace, config.catalog)
    whole.unread = cluster.gaps if cluster else []
    return whole


def explain_stored(stored: Json, config: Config, cluster: ClusterView) -> Explanation:
    """Explain a stored pod or job from its records, and say what keeps it from starting."""
    metadata, present = stored["metadata"], cluster.present(config)
    parts = [_explain_recorded(stored, pod_set, pod, present) for pod_set, pod in pods_in(stored)]
    if is_job(stored):
        whole = Explanation(metadata["namespace"], metadata["name"], kind=stored["kind"], roles=parts)
        if has_record(stored):  # A rule has changed the job's own labels.
            whole.record = _recorded({"metadata": metadata, "spec": {"containers": []}})
    else:
        [whole] = parts
    whole.kueue, whole.unread = kueue_wait(stored, cluster), cluster.gaps
    whole.phase = None if is_job(stored) else dig(stored, ("status", "phase"))
    settings = present.catalog.settings_for(present.namespace, stored)
    namespace = present.objects.get(("Namespace", present.namespace))
    is_enabled = opt_in_of(namespace) == "true" if namespace else None
    whole.held = why_held(stored, present.namespace, settings.faults, is_enabled)
    whole.scope = exclusions_for(stored, present.namespace, present.catalog)
    if whole.held:  # It has not been tailored, so checking it against nodes would mislead.
        return whole
    gpu, is_pending = settings.gpu, whole.phase == "Pending"
    for part, (_, pod) in zip(parts, pods_in(stored), strict=True):
        if part.record and (is_pending or config.nodes):
            scheduling = part.scheduling = scheduling_of(pod)
            scheduling.events = latest_events(pod, cluster.events(pod)) if is_pending else []
            if config.nodes or not scheduling.node:
                own = POD.id if part.record.state in ("complete", "absent") else None
                live = None if config.nodes else cluster
                judge_nodes(scheduling, pod, part.record.fields, own, gpu, config.nodes, live)
    return whole


def _with_firsts(trial: Trial, pods: list[DecidedPod]) -> list[tuple[DecidedPod, Decision | None]]:
    """Pair each pod with the decision that its first attempt would get, or with None if it is no retry."""
    has_retry = any(is_retry(each.pod) and not has_record(each.pod) for each in pods)
    if not has_retry or trial.decision.problems or is_only_checked(trial.given):
        return [(each, None) for each in pods]
    first = with_each_pod(trial.given, lambda pod: with_attempt(pod, 1))
    firsts = decided_pods(first, admit(first, trial.settings, whole_ledger=True))
    return [(each, earlier.decision) for each, earlier in zip(pods, firsts, strict=True)]


def _explain_decided(
    trial: Trial, decided: DecidedPod, first: Decision | None, config: Config, cluster: ClusterView | None
) -> Explanation:
    pod_set, pod, decision = decided
    gpu, role = trial.settings.gpu, pod_set.title if pod_set else None
    fields = [*from_ledger(decision.fields), *_restated_sizes(decided, gpu)]
    warnings, audits = as_warnings(map(str, decision.cautions)), list(map(_audit, decision.findings))
    admission = Decided(decision.outcome, _problems(decision), fields, warnings, audits)
    explanation = Explanation(trial.subject.namespace, trial.subject.name, admission, role=role)
    explanation.history = decided_history(decision)
    if has_record(pod):  # It was saved from a cluster, so only its record knows which layer set a value.
        explanation.record = _recorded(pod)
        explanation.retry = recorded_retry(pod, explanation.record.fields)
        fields = explanation.record.fields + [each for each in fields if each.layer != POD.id]
    elif is_retry(pod):
        attempt = attempt_of(pod)
        explanation.retry = (
            against_first_attempt(attempt, decision, first) if first else Retry(attempt, [], failures_of(pod))
        )
    if not trial.decision.problems and (config.nodes or cluster):
        explanation.scheduling = scheduling_of(decision.pod)
        judge_nodes(explanation.scheduling, decision.pod, fields, POD.id, gpu, config.nodes, cluster)
    return explanation


def _audit(finding: AuditResult) -> ExplainedAudit:
    return ExplainedAudit(finding.origin, list(map(str, finding.problems)), from_ledger(finding.changes))


def _problems(decision: Decision) -> list[str]:
    return list(dict.fromkeys(map(str, decision.problems)))


def _restated_sizes(decided: DecidedPod, gpu: GpuSettings) -> list[Provenance]:
    """Return the job's fields that changed to match a template's new size, such as Ray's `num-gpus`."""
    pod_set, pod, decision = decided
    if pod_set is None or decision.outcome is not Outcome.PATCHED:
        return []
    return [
        Provenance(path, size, dig(pod_set.entry, path), True, _FOLLOWS, [])
        for path, size, follows in restated_changes(pod_set, pod, decision.pod, gpu)
        if follows
    ]


def _explain_recorded(stored: Json, pod_set: PodSet | None, pod: Json, present: Present) -> Explanation:
    metadata, record = stored["metadata"], _recorded(pod)
    record.drift = [] if is_marked(stored) else drift_since(read_record(pod), stored, present)
    if record.state == "absent" and not is_marked(stored):
        record.notes.append(_why_no_record(metadata, present.objects.get(("Namespace", present.namespace))))
    role, retry = pod_set.title if pod_set else None, recorded_retry(pod, record.fields)
    namespace, name, history = metadata["namespace"], metadata["name"], recorded_history(pod)
    return Explanation(namespace, name, record=record, role=role, retry=retry, history=history)


def _recorded(pod: Json) -> Recorded:
    if not has_record(pod):
        return Recorded("absent")
    if (record := read_record(pod)) is None:
        return Recorded("unreadable", notes=[f"{APPLIED} is damaged, forged, or from a newer podtailor."])
    notes = [f"This is what {APPLIED} says. Whoever can edit the pod can forge it."]
    if record.truncated:
        notes.append("It was shortened to fit, so fields, warnings and policies may be missing.")
    state = "truncated" if record.truncated else "complete"
    return Recorded(state, from_record(record, pod), record.warnings, record.audits, notes=notes)


def _why_no_record(metadata: Json, namespace: Json | None) -> str:
    if not has_selected_labels(metadata):
        return f"{NOT_SENT}."
    if namespace and not opt_in_of(namespace):
        return f"Its namespace has not opted in: it lacks the label {OPT_IN_LABEL}=true."
    return "It needed no change, or podtailor did not see it. `podtailor doctor` tells whether pods are seen."
