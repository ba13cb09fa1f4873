"""The order of one pass over a pod: choose its layers, apply them step by step, and check the result."""

from collections.abc import Callable
from itertools import chain

from podtailor.engine.checks import (
    attempt,
    caps,
    gpu_models,
    leftovers,
    lost_templates,
    operator_pods,
    overrides,
    protected,
    stale_sizes,
    validity,
    volume_sizes,
)
from podtailor.engine.draft import Draft
from podtailor.engine.layers import (
    annotations,
    gpus,
    rules,
    shares,
    sizes,
    substitution,
    templates,
    unmatched,
)
from podtailor.engine.plan import Plan
from podtailor.engine.steps import (
    claim_requests,
    computed_fields,
    containers,
    deadline,
    duplicates,
    env_order,
    gpu_defaults,
    gpu_tolerations,
    merge,
    placement,
    pod_resources,
    replaced_gpus,
    resources,
    selected_labels,
    shm,
)

Stage = Callable[[Draft, Plan], None]

LAYERS: tuple[Stage, ...] = (
    templates.add_templates_and_override,
    gpus.add_gpus,  # reads the GPU count that the templates and the override give
    sizes.add_sizes,
    substitution.substitute,
    rules.add_rules,  # rules see the pod as the author's layers leave it
    substitution.substitute,  # again, for the rules' layers
    shares.replace_shares,
    unmatched.report_unmatched_containers,
)

STEPS: tuple[Stage, ...] = (
    duplicates.drop_duplicates,
    containers.add_containers,
    merge.merge_layers,
    shm.size_shm,  # after the merge, since a layer may bring the volume
    replaced_gpus.drop_replaced_claims,
    replaced_gpus.drop_replaced_fraction,
    merge.merge_enforced,
    claim_requests.drop_overlapping_claims,
    selected_labels.keep_selected_labels,
    deadline.limit_deadline,
    placement.place,
    resources.resolve_resources,
    gpu_defaults.hide_gpus,
    gpu_defaults.tolerate_gpus,
    computed_fields.drop_stale_fields,
    merge.restore_toleration_order,
    gpu_tolerations.follow_model,
    gpu_tolerations.drop_gpu_tolerations,
    env_order.order_env,
    containers.pin_primary,
    pod_resources.cover_containers,
)

CHECKS: tuple[Stage, ...] = (
    operator_pods.check_operator_pod,
    overrides.check_override,
    protected.check_protected,
    gpu_models.check_gpu_models,
    attempt.check_failures_note,
    attempt.check_attempt_variable,
    lost_templates.warn_of_lost_templates,
    caps.check_caps,
    validity.check_validity,
    volume_sizes.check_volume_sizes,
    leftovers.check_leftovers,
    stale_sizes.warn_of_stale_sizes,
)


def run_pass(draft: Draft) -> Plan:
    plan, check_budget = annotations.start_plan(draft), draft.budget.check
    for stage in chain(LAYERS, STEPS, CHECKS):
        check_budget()
        stage(draft, plan)
    return plan
