"""Reads the pod's annotations, and finds its primary container."""

from podtailor.engine.containers import NO_PRIMARY
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.names import quote
from podtailor.policy import flyte
from podtailor.policy.annotations.keys import SETTINGS
from podtailor.policy.annotations.reading import PodAnnotations, read_pod_annotations
from podtailor.policy.attempts import attempt_of, task_container
from podtailor.policy.problems import Reason, listing


def start_plan(draft: Draft) -> Plan:
    """Return a plan that has the pod's annotations and containers, and no layers yet."""
    written = draft.annotations
    if not draft.request.reads_annotations:
        written = {key: text for key, text in written.items() if key == flyte.PRIMARY_CHOICE}
    annotations = read_pod_annotations(
        written,
        lambda: flyte.task_names(draft.original, task_container(draft.original)),
        draft.request.role,
        lambda: attempt_of(draft.original),
        draft.budget.refuse_slow_step,
    )
    draft.problems += annotations.problems
    return Plan(draft, annotations, _primary_name(draft, annotations))


def _primary_name(draft: Draft, annotations: PodAnnotations) -> str | None:
    chosen, sources = annotations.primary_container, annotations.sources
    if chosen is not None:
        names = [container["name"] for container in draft.original["spec"]["containers"]]
        if chosen in names:
            return chosen
        message = f"the pod has no container {quote(chosen)}; use one of {listing(names)}"
        draft.refuse(Reason.CONTAINER, sources["primary-container"], (), message)
    if primary := flyte.find_primary(draft.original):
        return str(primary["name"])
    for key, setting in SETTINGS.items():
        if setting.needs_primary and key in sources:
            draft.refuse(Reason.CONTAINER, sources[key], (), NO_PRIMARY)
    return None
