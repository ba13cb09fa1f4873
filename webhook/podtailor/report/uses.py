"""Reads what a stored pod or job asked for, and the GPUs that it holds."""

from podtailor.engine.admit import admit
from podtailor.explain.devices import gpus_of
from podtailor.explain.subject import Subject, decided_pods
from podtailor.policy.catalog.settings import Settings, combine
from podtailor.report.usage import Use, UseOutcome, task_of

_NO_POLICY = combine()


def use_of(subject: Subject, settings: Settings) -> Use:
    """Return a stored object's use, which counts as admitted. The engine only parses its annotations."""
    pods = decided_pods(subject.object, admit(subject.object, _NO_POLICY))
    asked = [each.decision.plan.annotations for each in pods if each.decision.plan]
    return Use(
        subject.namespace,
        task_of((subject.metadata.get("labels") or {}).get("task-name") or ""),
        tuple(name for each in asked for name in (*each.template, *each.override_template)),
        tuple(dict.fromkeys(name for each in asked for name in each.accelerators)),
        () if subject.is_job else tuple(gpus_of(subject.object, settings.gpu).items()),
        UseOutcome.ADMITTED,
        is_job=subject.is_job,
    )
