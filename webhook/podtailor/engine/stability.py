"""Decides whether one pass was enough, or a second admission might still change its result.

The answer is "repeat" unless the plan is known to be simple, so a new stage, rank, repair or `when`
condition is safe: it only costs a pass. List it below once you have shown that it gives the same result
when it meets its own output, and add a test to `_is_simple` for the cases where it doesn't.
"""

from functools import cache

from podtailor.engine import pipeline
from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Repair
from podtailor.engine.plan import Plan
from podtailor.kube.placement import SELECTOR_PATH, TERMS_PATH
from podtailor.kube.tree import Path, dig
from podtailor.policy.fragments.layers import Layer, Rank

KNOWN_STAGES = frozenset(
    """add_templates_and_override add_gpus add_sizes substitute add_rules report_unmatched_containers
    drop_duplicates add_containers merge_layers size_shm drop_replaced_claims drop_replaced_fraction
    merge_enforced limit_deadline place resolve_resources hide_gpus tolerate_gpus drop_stale_fields
    restore_toleration_order follow_model drop_gpu_tolerations order_env pin_primary cover_containers
    replace_shares drop_overlapping_claims keep_selected_labels
    """.split()  # noqa: SIM905
)
# `podSelector` and `gpu` are safe because `_is_simple` asks whether a rule changed what they read.
KNOWN_CONDITIONS = frozenset(
    {"pod_selector", "gpu", "namespaces", "tasks", "accelerators", "roles", "attempt", "failures", "requests"}
)
# Not growth: it builds on amounts that a second admission may resolve differently.
KNOWN_RANKS = frozenset(
    {Rank.RULE_DEFAULTS, Rank.TEMPLATE, Rank.PER_GPU, Rank.RULE_OVERRIDE, Rank.OVERRIDE_TEMPLATE}
    | {Rank.ACCELERATOR, Rank.OVERRIDE, Rank.SIZE, Rank.HISTORY, Rank.ENFORCE, Rank.BUILT_IN}
)
# Not a request that was moved to its limit, or the reverse: the two may now look like Flyte's default.
KNOWN_REPAIRS = frozenset(
    {Repair.RESOURCE_NAME, Repair.EXTENDED_RESOURCE, Repair.POD_REQUEST}
    | {Repair.GPU_TOLERATION, Repair.REPEATED_ENTRY}
)


def needs_another_pass(draft: Draft, plan: Plan) -> bool:
    return draft.pod is not draft.original and not _is_simple(draft, plan) and draft.is_changed


def _is_simple(draft: Draft, plan: Plan) -> bool:
    ranks = {layer.rank for layer in plan.layers}
    return (
        _are_known(pipeline.LAYERS, pipeline.STEPS)
        and plan.conditions <= KNOWN_CONDITIONS
        and ranks <= KNOWN_RANKS
        and draft.repairs <= KNOWN_REPAIRS
        # On a second admission an added container is the pod's own, and may change which rules match.
        and not plan.has_added_containers
        # `enforce` may mount another volume at /dev/shm, which `shm` would size next time.
        and not (plan.annotations.shm and Rank.ENFORCE in ranks)
        and _has_simple_devices(draft, plan)
        and _has_simple_placement(draft, plan)
        and _has_settled_fields(draft)
    )


@cache
def _are_known(layers: tuple[pipeline.Stage, ...], steps: tuple[pipeline.Stage, ...]) -> bool:
    return all(stage.__name__ in KNOWN_STAGES for stage in layers + steps)


def _has_simple_devices(draft: Draft, plan: Plan) -> bool:
    # Replacing a GPU claim may leave a layer that uses the claim without one.
    if plan.gpu_choice and "resourceClaims" in draft.original["spec"] | draft.pod["spec"]:
        return False
    # An accelerator that places the pod for a sidecar's GPU may also take that GPU away.
    if plan.accelerators and not plan.gpu_choice:
        return False
    # A share, claim or fraction that a rule gives may change which rules match.
    for layer in plan.layers:
        fragment = layer.fragment
        if (fragment.containers or fragment.asks_for_devices) and layer.is_rule:
            names = (name for amounts in fragment.all_amounts() for side in amounts.values() for name in side)
            if fragment.asks_for_devices or any(map(draft.settings.gpu.is_device, names)):
                return False
    return True


def _has_simple_placement(draft: Draft, plan: Plan) -> bool:
    """With alternative terms, a node label can drop out of the result, and a lower layer's then applies."""
    is_placed = False
    for layer in plan.layers:
        placement = layer.fragment.placement
        if placement and len(placement.terms) > 1:
            return False
        is_placed = is_placed or bool(placement or layer.fragment.removed_labels)
    return not is_placed or len(dig(draft.original, TERMS_PATH) or ()) <= 1


def _has_settled_fields(draft: Draft) -> bool:
    for path, field in draft.fields.items():
        winner, value = field.claims[-1]
        if len(field.claims) == 1 and (path[1] != "labels" or winner.rank is Rank.HISTORY):
            continue  # no layer lost, and no rule will read this value
        if winner.rank is Rank.HISTORY:  # a second admission undoes it first, so judge what lies beneath
            winner, value = field.claims[-2]
        # A label that a rule sets may change which rules match.
        if path[1] == "labels" and winner.is_rule and value != field.before:
            return False
        # A layer that lost to the pod wins next time, if the pod's value is gone or looks like a default.
        for layer, lost in field.claims:
            if layer.is_under_pod and lost != value and (value is None or _may_look_unchosen(path, winner)):
                return False
    return True


def _may_look_unchosen(path: Path, winner: Layer) -> bool:
    """Return whether the value is the pod's own or a repair of it. Node labels have no defaults."""
    return winner.rank in (Rank.POD, Rank.BUILT_IN) and path[:-1] not in (SELECTOR_PATH, TERMS_PATH)
