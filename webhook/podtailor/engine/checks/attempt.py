"""Protects what a pod says about its earlier attempts: their number, and why they failed."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import Entry
from podtailor.policy.annotations.keys import FAILURES
from podtailor.policy.attempts import VARIABLE, read_failures, task_container
from podtailor.policy.problems import InputError, Reason

_PROTECTED = "tells podtailor which attempt this is, and a rule or `on-retry` depends on that; remove it"


def check_failures_note(draft: Draft, plan: Plan) -> None:
    if FAILURES in draft.annotations and draft.request.reads_annotations:
        try:
            read_failures(draft.annotations[FAILURES])
        except InputError as error:
            draft.refuse(Reason.ANNOTATION, FAILURES, (), str(error))


def check_attempt_variable(draft: Draft, plan: Plan) -> None:
    """Deny a change to FLYTE_ATTEMPT_NUMBER, if a rule or `on-retry` depends on the attempt."""
    if not (plan.annotations.retry_steps or draft.settings.depends_on_attempt):
        return
    if container := task_container(draft.original):
        path = ("spec", "containers", Entry(container["name"]), "env", Entry(VARIABLE))
        if (field := draft.fields.get(path)) and field.value != field.before:
            draft.refuse(Reason.PROTECTED, field.layer.name, path, _PROTECTED)
