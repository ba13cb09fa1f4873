"""Turns the `accelerator` and `gpu` annotations into layers."""

from dataclasses import replace

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.gpus import claimed_gpus, has_gpu, has_gpu_or_count, other_gpu_holder
from podtailor.engine.layers.names import is_allowed, not_found
from podtailor.engine.layers.sizes import of_primary
from podtailor.engine.plan import GpuChoice, Plan
from podtailor.engine.resource_layers import Counts, extended_amount
from podtailor.kube.quantity import Quantity, parse_quantity
from podtailor.kube.resources import amount_fault, amounts
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH
from podtailor.policy.annotations.keys import APPLIED
from podtailor.policy.devices.accelerators import ResolvedAccelerator
from podtailor.policy.devices.alternatives import any_of
from podtailor.policy.devices.vendors import QUALIFIERS
from podtailor.policy.fragments.fragment import ContainerFragment, Fragment
from podtailor.policy.fragments.layers import (
    UNCHOSEN,
    Layer,
    LayerId,
    LayerKind,
    Rank,
    from_annotation,
    in_order,
)
from podtailor.policy.fragments.merge_rules import edits_of
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.problems import InputError, Reason
from podtailor.policy.spec import models

CLAIM_PREFIX = "podtailor-gpu-"
MAX_CLAIMS = 64  # each claim is an API object, and no node has more cards

_ZERO, _ONE = parse_quantity(0), parse_quantity(1)


def add_gpus(draft: Draft, plan: Plan) -> None:
    if plan.annotations.accelerator is None and plan.annotations.gpu is None:
        return
    named = _find_accelerators(draft, plan)
    if named and _is_for_other_roles(draft, plan, next(iter(named.values())).spec):
        return
    layers = _accelerator_layers(draft, plan, named, plan.primary) if named and plan.primary else []
    if plan.annotations.gpu is not None and not plan.gpu_choice:
        layers.append(_count_layer(draft, plan, plan.annotations.gpu))
    plan.add(draft, layers)
    if draft.request.keeps_resources:  # the pod of a tailored job keeps the GPUs that its template got
        plan.gpu_choice = None


def _find_accelerators(draft: Draft, plan: Plan) -> dict[str, ResolvedAccelerator]:
    """Return the accelerators that the pod names. If one can't be used, deny the pod and return none."""
    known, found, names = draft.settings.accelerators, {}, plan.annotations.accelerators
    for name in names:
        draft.budget.check()  # the search for a near name can be long
        source = plan.annotations.sources["accelerator"]
        if (accelerator := known.get(name)) is None:
            draft.refuse(Reason.ACCELERATOR, source, (), not_found("accelerator", name, known))
        elif accelerator.fault:
            invalid = f"{accelerator.origin} is invalid"
            draft.refuse(Reason.POLICY, invalid, ("accelerators", name), accelerator.fault)
        elif is_allowed(draft, source, name, "allowedAccelerators"):
            found[name] = accelerator
    return found if found.keys() >= set(names) else {}


def _is_for_other_roles(draft: Draft, plan: Plan, spec: models.Accelerator) -> bool:
    """Return whether `accelerator` skips this template or pod, because only others in its job have GPUs."""
    request = draft.request
    if request.keeps_resources:  # if the accelerator had reached its template, the pod would have a GPU
        is_left_out = plan.annotations.gpu is None and not has_gpu(draft, plan)
    else:
        is_left_out = (
            request.role.needs_gpu_count
            and "accelerator" not in plan.annotations.from_roles
            and not has_gpu_or_count(draft, plan)
        )
    # If the accelerator gives no device, a second admission couldn't tell which roles it had reached.
    return is_left_out and _gives_a_device(draft, spec)


def _gives_a_device(draft: Draft, spec: models.Accelerator) -> bool:
    has_claim_or_fraction = spec.fragment is not None and spec.fragment.asks_for_devices
    return spec.resource != NONE or has_claim_or_fraction or bool(_own_devices(draft, spec))


def _count_layer(draft: Draft, plan: Plan, count: Quantity) -> Layer:
    """Return the layer for `gpu` without `accelerator`. It counts the kind of card that the primary has."""
    gpu = draft.settings.gpu
    held = plan.resources.cards(plan.primary, plan.layers)[1] if plan.primary else {}
    in_use = [name for name, amount in held.items() if amount and amount.milli] or list(held)
    resource = gpu.resource if gpu.resource in in_use or not in_use else min(in_use)
    layer = of_primary(Rank.SIZE, from_annotation(plan.annotations.sources["gpu"]), {resource: count})
    if not count.milli and not other_gpu_holder(draft, plan):
        layer = replace(layer, fragment=replace(layer.fragment, removed_labels=gpu.model_labels | QUALIFIERS))
    plan.gpu_choice = GpuChoice(layer, count.milli // 1000)
    return layer


def _accelerator_layers(
    draft: Draft, plan: Plan, named: dict[str, ResolvedAccelerator], primary: Container
) -> list[Layer]:
    """Return the layers that place the pod, give it the devices, and size it by `perGpu`."""
    asked, sources = plan.annotations.gpu, plan.annotations.sources
    count = asked.milli // 1000 if asked else _count(draft, plan, named, primary)
    if not count and not other_gpu_holder(draft, plan):
        if asked is None:
            draft.warn(sources["accelerator"], (), "has no effect, since the task asks for 0 GPUs")
        return []
    named = _large_enough(draft, named, count)
    try:
        spec = any_of({name: each.spec for name, each in named.items()}, draft.settings.gpu)
    except InputError as error:
        draft.refuse(Reason.ACCELERATOR, sources["accelerator"], (), str(error))
        return []
    for name, each in named.items():
        if each.warning:
            draft.warn(str(_layer_id({name: each})), (), each.warning)
    plan.accelerators = tuple(named)
    placing = _placement_layer(draft, _layer_id(named), spec)
    if not count:  # it places the pod for another container's GPU
        return [placing]
    name_of_count = from_annotation(sources["gpu"]) if asked else placing.id
    counting = _device_layer(draft, primary, name_of_count, spec, count)
    plan.gpu_choice = GpuChoice(counting, count)
    scaled = {resource: amount.times(count) for resource, amount in (spec.per_gpu or {}).items()}
    per_gpu = [of_primary(Rank.PER_GPU, _layer_id(named, LayerKind.PER_GPU), scaled)] if scaled else []
    return [placing, counting, *per_gpu]


def _layer_id(named: dict[str, ResolvedAccelerator], kind: LayerKind = LayerKind.ACCELERATOR) -> LayerId:
    return LayerId(kind, ",".join(named), next(iter(named.values())).origin)


def _placement_layer(draft: Draft, name: LayerId, spec: models.Accelerator) -> Layer:
    """Return the layer with the accelerator's fragment, which also removes lower layers' model labels."""
    fragment = spec.fragment or Fragment()
    removed = fragment.removed_labels | draft.settings.gpu.model_labels
    return Layer(Rank.ACCELERATOR, name, replace(fragment, removed_labels=removed))


def _count(draft: Draft, plan: Plan, named: dict[str, ResolvedAccelerator], primary: Container) -> int:
    """Return how many cards or GPU claims the highest layer gives the primary, or 1 if no layer gives any."""
    spec = next(iter(named.values())).spec
    if spec.resource == NONE:
        return 1
    if draft.request.keeps_resources and not (
        plan.resources.has_gpu(primary, []) or claimed_gpus(draft, primary, [])[1]
    ):
        return 0  # its template was given none
    layers = in_order([*plan.layers, Layer(Rank.ACCELERATOR, _layer_id(named), spec.fragment or Fragment())])
    layer, held = plan.resources.cards(primary, layers)
    counts = {resource: amount for resource, amount in held.items() if amount}
    for resource, amount in counts.items():
        if fault := amount_fault(resource, amount):
            draft.refuse(Reason.RESOURCES, layer.name, (*primary.path, "resources", resource), fault)
            return 1
    cards = sum(amount.milli for amount in counts.values()) // 1000
    claimer, claims = claimed_gpus(draft, primary, layers)
    if claims and claimer.rank >= layer.rank:
        return claims + (cards if claimer is layer else 0)
    if cards or layer is not UNCHOSEN:
        return cards
    if other := other_gpu_holder(draft, plan):
        message = f'gives the task a GPU beside that of {other.name}; if it needs none, write gpu: "0"'
        draft.warn(plan.annotations.sources["accelerator"], (), message)
    return 1


def _large_enough(
    draft: Draft, named: dict[str, ResolvedAccelerator], count: int
) -> dict[str, ResolvedAccelerator]:
    """Return the accelerators that can give `count` GPUs. If none can, deny the pod and keep the largest."""
    limits = {name: _max_count(each.spec) or (count, "") for name, each in named.items()}
    if kept := {name: each for name, each in named.items() if limits[name][0] >= count}:
        return kept
    name = max(limits, key=lambda name: limits[name][0])
    largest = f" for the largest, {name}" if len(named) > 1 else ""
    message = f"the task asks for {count} GPUs, and {limits[name][1]}{largest}; ask for fewer"
    draft.refuse(Reason.ACCELERATOR, str(_layer_id(named)), (), message)
    return {name: named[name]}


def _max_count(spec: models.Accelerator) -> tuple[int, str] | None:
    """Return the most GPUs that the accelerator can give, and that limit in words. None means no limit."""
    if spec.resource == NONE:
        return 1, "with `resource: none` there can be only 1"
    if spec.claim_template and (spec.max_count or MAX_CLAIMS + 1) > MAX_CLAIMS:
        return MAX_CLAIMS, f"a pod gets at most {MAX_CLAIMS} claims"
    return (spec.max_count, f"maxCount is {spec.max_count}") if spec.max_count else None


def _device_layer(
    draft: Draft, primary: Container, name: LayerId, spec: models.Accelerator, count: int
) -> Layer:
    """Return the layer that asks for the accelerator's devices, in place of every lower layer's."""
    gpu = draft.settings.gpu
    if spec.claim_template:
        claims = [{"name": f"{CLAIM_PREFIX}{number}"} for number in range(min(count, MAX_CLAIMS))]
        of_pod = [claim | {"resourceClaimTemplateName": spec.claim_template} for claim in claims]
        of_container = ContainerFragment(
            tuple(edits_of(claims, "[]ResourceClaim", CLAIMS_PATH)), {"limits": {gpu.resource: _ZERO}}
        )
        edits = tuple(edits_of(of_pod, "[]PodResourceClaim", POD_CLAIMS_PATH))
        return Layer(Rank.SIZE, name, Fragment(edits, {"containers": {"primary": of_container}}))
    if spec.resource != NONE:
        return of_primary(Rank.SIZE, name, {spec.resource or gpu.resource: parse_quantity(count)})
    devices = _own_devices(draft, spec)
    if not any(map(gpu.is_gpu, devices)):
        devices[gpu.resource] = _ONE if _has_card_from_hami(draft, primary, devices) else _ZERO
    return of_primary(Rank.SIZE, name, devices)


def _has_card_from_hami(draft: Draft, primary: Container, shares: Counts) -> bool:
    """Return whether the container has these shares and one card, which HAMi's webhook adds to a share."""
    held = amounts(primary.own, "limits")
    if APPLIED in draft.annotations:  # on the first admission, `enforce` may have changed the amounts
        has_shares = any(held[name] for name in shares)
    else:
        has_shares = all(amount and held[name] == amount.milli for name, amount in shares.items())
    return bool(shares) and has_shares and held[draft.settings.gpu.resource] == _ONE.milli


def _own_devices(draft: Draft, spec: models.Accelerator) -> Counts:
    """Return the cards and shares that the accelerator's fragment gives the primary."""
    gpu, parts = draft.settings.gpu, spec.fragment.primary_parts() if spec.fragment else ()
    named = (each for part in parts for each in gpu.repair_names(part.amounts).items())
    return {resource: extended_amount(sides) for resource, sides in named if gpu.is_device(resource)}
