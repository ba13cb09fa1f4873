"""Warns when an annotation such as `memory` beats the amount in an `override-template`.

A launch that names a large template would otherwise run at the task's own size, without a word.
"""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.engine.resource_layers import extended_amount
from podtailor.kube.quantity import Quantity
from podtailor.policy.annotations.keys import SIZING_KEYS
from podtailor.policy.fragments.layers import Layer, Rank


def warn_of_lost_templates(draft: Draft, plan: Plan) -> None:
    annotations, gpu = plan.annotations, draft.settings.gpu
    if (
        not annotations.override_template
        or not plan.primary
        or annotations.sources.keys().isdisjoint(SIZING_KEYS)
    ):
        return
    offered: dict[str, tuple[Layer, list[Quantity]]] = {}  # by the annotation's key
    for layer in plan.layers:
        for part in plan.primary.parts(layer) if layer.rank is Rank.OVERRIDE_TEMPLATE else ():
            for name, sides in gpu.repair_names(part.amounts).items():
                key, held = (
                    ("gpu", [extended_amount(sides)]) if gpu.is_gpu(name) else (name, [*sides.values()])
                )
                offered[key] = layer, [amount for amount in held if amount]
    for key, (layer, amounts) in offered.items():
        won = annotations.amounts.get(key)
        if won and (lost := [amount for amount in amounts if amount.milli != won.milli]):
            loss = f"its {key} {lost[-1].text} lost to the {won.text} of {annotations.sources[key]}"
            draft.warn(layer.name, (), f"{loss}; to change that, set `{key}` too")
