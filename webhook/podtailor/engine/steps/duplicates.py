"""Drops a volume or mount that some Flyte versions send twice, which the API server refuses."""

from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Repair
from podtailor.engine.plan import Plan
from podtailor.policy.fragments.layers import built_in

_DEDUPLICATED = built_in("removal of repeats")


def drop_duplicates(draft: Draft, plan: Plan) -> None:
    had_any = draft.remove_duplicates(_DEDUPLICATED, ("spec", "volumes"), "Volume")
    for container in plan.containers:
        draft.budget.check()
        had_any |= draft.remove_duplicates(_DEDUPLICATED, ("volumeMounts",), "VolumeMount", container)
    if had_any:
        draft.repairs.add(Repair.REPEATED_ENTRY)
