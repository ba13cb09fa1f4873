"""Says what `sizeFromHistory` gave a pod and on what evidence, or why it gave less than the profile has."""

from collections.abc import Iterator

from podtailor.engine.decision import Decision
from podtailor.engine.layers.history_note import read_note
from podtailor.engine.plan import Sizing
from podtailor.kube.tree import Json, dig
from podtailor.policy.annotations.keys import SIZED_FROM_PATH
from podtailor.policy.spec.profile import TASK_PROFILE


def recorded_history(pod: Json) -> list[str]:
    """Return sentences on the sizes that the pod's note `podtailor.io/sized-from` says it was given."""
    return list(_sizes(dig(pod, SIZED_FROM_PATH), "is"))


def decided_history(decision: Decision) -> list[str]:
    """Return sentences on the sizes that the pod gets or doesn't get, and those that an audit would give."""
    if decision.problems:
        return []
    sentences = recorded_history(decision.pod)
    for finding in decision.findings:
        if note := finding.changes.get(SIZED_FROM_PATH):
            sentences += _sizes(note.value, "would be")
    if decision.plan and decision.plan.sizing:
        sentences += _obstacles(decision.plan.sizing)
    return sentences


def _sizes(text: str | None, verb: str) -> Iterator[str]:
    if not (note := read_note(text)):
        return
    if pair := note.amounts.get(("memory", "requests")):
        yield f"The memory request {verb} {pair[1].text}, {note.evidence}."
    if pair := note.amounts.get(("memory", "limits")):
        yield f"The memory limit {verb} {pair[1].text}, because {pair[0].text} has proved too small."
    if pair := note.amounts.get(("cpu", "requests")):
        yield f"The cpu request {verb} {pair[1].text}."
    yield f"The profile is {TASK_PROFILE}/{note.profile}."


def _obstacles(sizing: Sizing) -> Iterator[str]:
    if not (profile := sizing.profile):
        yield f"This task has no valid {TASK_PROFILE} for the size {sizing.asked}."
        return
    if not (profile.cpu_request or profile.memory_request):
        yield f"{TASK_PROFILE}/{profile.name} has no requests yet: they take three runs."
    for name, (own, granted) in sizing.requests.items():
        wanted = profile.memory_request if name == "memory" else profile.cpu_request
        if not wanted or wanted.milli == granted.milli:
            continue
        if sizing.not_lowered and granted.milli == own.milli and wanted.milli < own.milli:
            reason = sizing.not_lowered
        elif wanted.milli < granted.milli:
            reason = "a request keeps a quarter of the pod's own, and what `enforce` or a LimitRange demands"
        elif name == "cpu":
            reason = "only memory is raised"
        else:
            reason = "the limit, the rule's `max`, `enforce`, a cap or `keep-size` allows no more"
        yield f"The profile's {name} request is {wanted.text}, but {reason}."
