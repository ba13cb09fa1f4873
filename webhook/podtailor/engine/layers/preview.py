"""What some layers would make of a pod's resources, for the layers that depend on it."""

from copy import copy

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.engine.steps import computed_fields, containers, merge, resources
from podtailor.policy.fragments.layers import Layer


def preview(draft: Draft, plan: Plan, layers: list[Layer], *, with_totals: bool = False) -> Draft:
    """A scratch draft with its resources resolved. The real pass reports any problems.

    The pod's totals also depend on which init containers are sidecars, and on its runtime's overhead.
    """
    scratch, view = Draft(draft.request), copy(plan)
    view.layers = layers
    containers.add_containers(scratch, view)
    if with_totals:
        merge.merge_layers(scratch, view)
        merge.merge_enforced(scratch, view)
        computed_fields.drop_stale_fields(scratch, view)
    resources.resolve_resources(scratch, view)
    return scratch
