"""Reads what a stored pod or job asked for, the GPUs that it holds, and which audits would deny it."""

from podtailor.engine.admit import admit
from podtailor.explain.devices import gpus_of
from podtailor.explain.record.reader import read_record
from podtailor.explain.subject import Subject, decided_pods, pods_in
from podtailor.policy import held
from podtailor.policy.attempts import causes_of
from podtailor.policy.catalog.settings import Settings, combine
from podtailor.report.audits import denials_in
from podtailor.report.usage import Examples, PodScope, Use, UseOutcome, task_of

_NO_POLICY = combine()


def use_of(subject: Subject, settings: Settings, examples: Examples) -> Use:
    """Return a stored object's use, and add its messages to `examples`. Unless held, it was admitted."""
    labels = subject.metadata.get("labels") or {}
    # The engine is run only to parse the annotations, with their `tasks`, `roles` and `on-retry`.
    pods = decided_pods(subject.object, admit(subject.object, _NO_POLICY))
    asked = [each.decision.plan.annotations for each in pods if each.decision.plan]
    denials: dict[str, str] = {}
    for record in filter(None, (read_record(pod) for _, pod in pods_in(subject.object))):
        for origin, lines in record.audits.items():
            denials = denials_in(lines, origin) | denials
    is_held = held.is_marked(subject.object)
    use = Use(
        PodScope(subject.namespace, labels.get("project"), labels.get("domain")),
        task_of(labels.get("task-name") or ""),
        tuple(name for each in asked for name in (*each.template, *each.override_template)),
        tuple(dict.fromkeys(name for each in asked for name in each.accelerators)),
        () if subject.is_job or is_held else tuple(gpus_of(subject.object, settings.gpu).items()),
        UseOutcome.FAILED if is_held else UseOutcome.ADMITTED,
        ("held", "") if is_held else ("", ""),
        subject.is_job,
        tuple(denials),
        "".join(() if subject.is_job else causes_of(subject.object)[-1:]),
    )
    examples.add(use, (held.cause_of(subject.object) or "no replica answered") if is_held else None, denials)
    return use
