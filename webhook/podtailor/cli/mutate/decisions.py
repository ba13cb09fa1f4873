"""`mutate -o decisions`: every decision as JSON, refusals too. The SDK's `preview` reads it."""

from podtailor.explain.devices import devices_of
from podtailor.explain.subject import DecidedPod, decided_pods, pods_in
from podtailor.explain.trial import Trial
from podtailor.kube.placement import Placement
from podtailor.kube.pod_sets import TASK
from podtailor.kube.tree import Json
from podtailor.lint.fragments import in_words
from podtailor.policy.attempts import task_container
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.flyte import task_names


def decision_as_json(trial: Trial) -> Json:
    subject, decision = trial.subject, trial.decision
    pods = [] if decision.problems else decided_pods(trial.given, decision)
    given = [pod | {"metadata": pod.get("metadata") or {}} for _, pod in pods_in(trial.given)]
    return {
        "kind": subject.kind,
        "namespace": subject.namespace,
        "name": subject.name,
        "allowed": not decision.problems,
        "outcome": decision.outcome,
        "message": decision.message,
        "warnings": trial.warnings,
        "taskNames": sorted({name for pod in given for name in task_names(pod, task_container(pod)) if name}),
        "pods": [_pod_as_json(each, trial.settings) for each in pods],
    }


def _pod_as_json(decided: DecidedPod, settings: Settings) -> Json:
    pod, plan = decided.decision.pod, decided.decision.plan
    placement = Placement.read(pod)
    return {
        "role": decided.pod_set.title if decided.pod_set else TASK,
        "replicas": decided.pod_set.replicas if decided.pod_set else 1,
        "primary": plan.primary.name if plan and plan.primary else None,
        "gpus": devices_of(pod, settings.gpu),
        "placement": "" if placement == Placement({}) else in_words(placement),
        "pod": {"metadata": pod.get("metadata") or {}, "spec": pod["spec"]},
    }
