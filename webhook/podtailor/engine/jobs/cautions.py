"""Warns of results that are likely mistakes in a job's template, though they would be fine in a plain pod."""

from podtailor.engine.draft import Draft
from podtailor.engine.jobs.restated import restated_changes
from podtailor.engine.plan import Plan
from podtailor.kube.pod_sets import PodSet
from podtailor.policy.annotations.keys import GPU_KEYS
from podtailor.policy.flyte import PREFIX

_ROLES = f"{PREFIX}roles"


def warn_of_template(draft: Draft, plan: Plan, pod_set: PodSet) -> None:
    role, gpu = draft.request.role, draft.settings.gpu
    if not role.is_tailored and plan.annotations.has_roles:
        draft.warn(_ROLES, (), "has no effect on this kind of job; size it in the task's config")
    is_unasked = not role.computes and GPU_KEYS.isdisjoint(plan.annotations.from_roles)
    if is_unasked and gpu.in_use(draft.pod):
        draft.warn("", (), f"has GPUs, though it doesn't compute; give it `gpu: 0` in {_ROLES}")
    for path, size, follows in restated_changes(pod_set, draft.original, draft.pod, gpu):
        message = f"is now {size}, as the container is" if follows else f"stays, but the container has {size}"
        draft.warn("", path, message)
