"""Adds the layers' containers, and tells Flyte which one runs the task."""

from podtailor.engine.containers import has_copilot
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.policy import flyte
from podtailor.policy.fragments.layers import built_in

_BESIDE_COPILOT = built_in("native sidecar beside Flyte's copilot")
_IN_A_JOB = built_in("native sidecar in a job")
_PINNED = built_in("primary container for Flyte")


def add_containers(draft: Draft, plan: Plan) -> None:
    if plan.has_added_containers:
        draft.add_containers(plan.containers)
    elif not draft.request.keeps_resources:  # only a job's pod can have a sidecar that lost its restartPolicy
        return
    layer = _BESIDE_COPILOT if has_copilot(plan.containers) else _IN_A_JOB
    for container in plan.containers:
        if container.written_in != container.list_name and container.own.get("restartPolicy") != "Always":
            draft.assign(layer, ("restartPolicy",), "Always", container)


def pin_primary(draft: Draft, plan: Plan) -> None:
    """Name the primary container for Flyte, which would otherwise wait for an added container forever."""
    named = draft.annotations.get(flyte.PRIMARY_CONTAINER)
    if plan.primary is None or named == plan.primary.name:
        return
    # Keep the annotation only if it named a container on arrival: it may name one that a layer adds.
    if any(own["name"] == named for own in draft.original["spec"]["containers"]):
        return
    has_grown = len(draft.pod["spec"]["containers"]) > len(draft.original["spec"]["containers"])
    # A changed command can also hide which one is the primary from a second admission.
    found = plan.annotations.primary_container or (flyte.find_primary(draft.pod) or {}).get("name")
    # Beside the copilot, naming a primary would end the task before its outputs are uploaded.
    if (has_grown or found != plan.primary.name) and not has_copilot(plan.containers):
        # `tasks` reads the task's name from the container that runs it, so an entry can't pin another one.
        source = plan.annotations.sources.get("primary-container", flyte.PRIMARY_CHOICE)
        pinned = (source != flyte.PRIMARY_CHOICE and flyte.find_primary(draft.original)) or plan.primary.own
        draft.assign(_PINNED, ("metadata", "annotations", flyte.PRIMARY_CONTAINER), pinned["name"])
