"""Resolves a pod's resources ahead of time, for growth and for conditions that depend on the result."""

from copy import copy

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.engine.steps import computed_fields, containers, merge, resources
from podtailor.policy.fragments.layers import Layer


def preview(draft: Draft, plan: Plan, layers: list[Layer], *, with_totals: bool = False) -> Draft:
    """Return a scratch draft with the resources that `layers` give. The real pass reports any problems.

    `with_totals` also merges the other fields, since sidecars and overhead count toward a pod's totals.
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
