"""Keeps a container from using both a whole resource claim and one of its requests, which is invalid."""

from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.schema import CLAIMS_PATH, POD_CLAIMS_PATH
from podtailor.kube.tree import Entry, Json, dig
from podtailor.policy.fragments.layers import POD, Layer, consequence_of
from podtailor.policy.fragments.merge_rules import IDENTITIES

_identify = IDENTITIES["ResourceClaim"]


def drop_overlapping_claims(draft: Draft, plan: Plan) -> None:
    if not dig(draft.pod, POD_CLAIMS_PATH):
        return
    for container in plan.containers:
        uses = dig(draft.current(container), CLAIMS_PATH)
        if uses and uses is not dig(container.own, CLAIMS_PATH):
            for name in sorted({use["name"] for use in uses if use.get("request")}):
                draft.budget.check()
                _keep_higher_form(draft, container, [use for use in uses if use["name"] == name])


def _keep_higher_form(draft: Draft, container: Container, uses: list[Json]) -> None:
    """Keep the whole claim or its requests, whichever the highest layer uses. `uses` are of one claim."""

    def layer_of(use: Json) -> Layer:
        field = draft.fields.get((*container.path, *CLAIMS_PATH, Entry(_identify(use))))
        return field.layer if field else POD

    winner = max(uses, key=lambda use: (layer_of(use).rank, not use.get("request")))
    losers = [use for use in uses if bool(use.get("request")) != bool(winner.get("request"))]
    layer = consequence_of(layer_of(winner))
    draft.remove_entries(layer, CLAIMS_PATH, "ResourceClaim", losers.__contains__, container)
