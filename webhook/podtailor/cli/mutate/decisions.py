"""`mutate -o decisions`: every decision as JSON, refusals too. The SDK's `preview` reads it."""

from collections.abc import Iterable

from podtailor.explain.devices import devices_of
from podtailor.explain.subject import DecidedPod, decided_pods, pods_in
from podtailor.explain.trial import Trial
from podtailor.kube.placement import ANY_NODE, ANYWHERE, Placement
from podtailor.kube.pod_sets import TASK
from podtailor.kube.quantity import from_milli
from podtailor.kube.resources import SIDES, pod_total
from podtailor.kube.tree import Json
from podtailor.lint.fragments import in_words
from podtailor.policy.attempts import task_container
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.flyte import task_names
from podtailor.policy.fragments.layers import Layer, Rank


def decision_as_json(trial: Trial) -> Json:
    subject, decision = trial.subject, trial.decision
    pods = decided_pods(trial.given, decision)
    asked = [each.decision.plan.annotations for each in pods if each.decision.plan]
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
        "globs": {glob: matched for each in asked for glob, matched in each.task_globs.items()},
        "readsFailures": trial.settings.depends_on_failures,
        "retrySteps": max((len(each.retry_steps) for each in asked), default=0),
        "pods": [] if decision.problems else [_pod_as_json(each, trial.settings) for each in pods],
    }


def _pod_as_json(decided: DecidedPod, settings: Settings) -> Json:
    pod, plan = decided.decision.pod, decided.decision.plan
    placement = Placement.read(pod)
    return {
        "role": decided.pod_set.title if decided.pod_set else TASK,
        "replicas": decided.pod_set.replicas if decided.pod_set else 1,
        "primary": plan.primary.name if plan and plan.primary else None,
        "gpus": devices_of(pod, settings.gpu),
        "total": {side: _total(pod["spec"], side) for side in SIDES},
        "accelerators": list(plan.accelerators) if plan else [],
        "placement": "" if placement == ANYWHERE else in_words(placement),
        "constraints": _constraints(_without_accelerators(placement, plan.layers if plan else ())),
        "pod": {"metadata": pod.get("metadata") or {}, "spec": pod["spec"]},
    }


def _total(spec: Json, side: str) -> dict[str, str]:
    """Return the whole pod's requests or limits, as the scheduler counts them."""
    return {
        name: from_milli(milli, binary=name != "cpu" and "/" not in name).text
        for name, milli in (+pod_total(spec, side)).items()
    }


def _without_accelerators(placement: Placement, layers: Iterable[Layer]) -> Placement:
    """Return the placement without what the accelerators ask for, since their names already say that."""
    for layer in layers:
        if layer.rank is Rank.ACCELERATOR and layer.fragment.placement:
            placement = placement.without_requirements(set(layer.fragment.placement.requirements()))
    return placement


def _constraints(placement: Placement) -> list[str]:
    """Return phrases that must all hold of a node. Where affinity terms differ, that choice is one phrase."""
    phrases = [f"{key}={value}" for key, value in placement.selector.items()]
    if placement.terms is ANY_NODE:
        return phrases
    terms = [list(map(str, [*term.labels, *term.fields])) for term in placement.terms]
    shared = [phrase for phrase in next(iter(terms), ()) if all(phrase in term for term in terms)]
    choices = [" and ".join(phrase for phrase in term if phrase not in shared) for term in terms]
    choice = [" or ".join(choices) or "no node"] if all(choices) else []
    return list(dict.fromkeys([*phrases, *shared, *choice]))
