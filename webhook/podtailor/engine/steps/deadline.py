"""Sets or lowers `activeDeadlineSeconds`, so that it is within every `maxActiveDeadlineSeconds`."""

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.tree import dig
from podtailor.policy.fragments.layers import Layer, LayerId, LayerKind, Rank

_DEADLINE = ("spec", "activeDeadlineSeconds")


def limit_deadline(draft: Draft, plan: Plan) -> None:
    if not draft.settings.max_deadline:
        return
    (limit, origin), asked = draft.settings.max_deadline, dig(draft.pod, _DEADLINE)
    if asked is None or asked > limit:
        layer = Layer(Rank.DEADLINE, LayerId(LayerKind.BUILT_IN, "maxActiveDeadlineSeconds", origin))
        draft.assign(layer, _DEADLINE, limit)
        if asked is not None:
            draft.warn(layer.name, _DEADLINE, f"{asked} is above the limit, so it is now {limit}")
