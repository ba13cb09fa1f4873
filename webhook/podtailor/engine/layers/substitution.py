"""Fills in `${pod.…}` in the layers of policies with `substitute: true`."""

from collections.abc import Iterable

from podtailor.engine.draft import Draft
from podtailor.engine.plan import Plan
from podtailor.kube.jobs import OPERATOR_LABEL_PREFIXES
from podtailor.kube.names import label_value_fault
from podtailor.kube.tree import Path
from podtailor.policy.fragments.layers import Layer, Rank
from podtailor.policy.fragments.substitution import (
    LABELS,
    Substitutable,
    circular_fault,
    labels_of,
    references,
    rewritten,
)
from podtailor.policy.problems import Reason
from podtailor.policy.spec.profile import ASKED_LABEL


def author_labels(draft: Draft, layers: Iterable[Layer]) -> dict[str, str]:
    """Return the pod's labels after its author's layers and before any rule's. Rules match on these."""
    under: dict[str, str] = {}
    over: dict[str, str] = {}
    for layer in layers:
        if layer.fragment.edits and not layer.is_rule:
            (under if layer.is_under_pod else over).update(labels_of(layer.fragment))
    own, role = draft.metadata.get("labels") or {}, draft.request.role.spec
    labels = under | over | own if role and role.is_selected_by_labels else under | own | over
    labels.pop(ASKED_LABEL, None)  # podtailor writes this one, so only a second admission would see it
    return labels


def substitute(draft: Draft, plan: Plan) -> None:
    if not draft.settings.substitutes:
        return
    if pending := {layer for layer in plan.layers if any(references(layer.fragment))}:
        filler = _Filler(draft, plan)
        plan.layers = [filler.filled_in(layer) if layer in pending else layer for layer in plan.layers]


class _Filler:
    def __init__(self, draft: Draft, plan: Plan) -> None:
        self._draft, self._labels = draft, author_labels(draft, plan.layers)
        # No reference may read these labels: on a second admission they would hold another value.
        self._substituted = {
            path[2]: layer.name
            for layer in plan.layers
            for path, _ in references(layer.fragment)
            if path[:2] == LABELS
        }

    def filled_in(self, layer: Layer) -> Layer:
        def fill(path: Path, text: str) -> str | None:
            return self._value(layer, path, text) if isinstance(text, Substitutable) else text

        return Layer(layer.rank, layer.id, rewritten(layer.fragment, fill))

    def _value(self, layer: Layer, path: Path, text: Substitutable) -> str | None:
        draft = self._draft
        draft.budget.check()
        if not all(self._can_read(layer, path, key) for key in dict.fromkeys(text.labels)):
            return None
        value = text.filled_in(draft.settings.namespace, self._labels)
        if path[:2] == LABELS and (fault := label_value_fault(value)):
            draft.refuse(Reason.INVALID, layer.name, path, f"once it is filled in, {fault}")
        return value

    def _can_read(self, layer: Layer, path: Path, key: str) -> bool:
        """Return whether the label has a value to fill in. If not, warn or deny the pod."""
        draft = self._draft
        if setter := draft.settings.rule_labels.get(key) or self._substituted.get(key):
            draft.refuse(Reason.POLICY, layer.name, path, circular_fault(key, setter))
        elif key not in self._labels and draft.request.pod_set and key.startswith(OPERATOR_LABEL_PREFIXES):
            draft.warn(layer.name, path, f"is left to the pods, since only the operator sets the label {key}")
        elif key not in self._labels and layer.rank is Rank.ENFORCE:
            draft.refuse(Reason.RULES, layer.name, path, f"needs the label {key}; give the pod that label")
        elif key not in self._labels:
            draft.warn(layer.name, path, f"is left out, since the pod has no label {key}")
        elif fault := label_value_fault(self._labels[key]):  # The API server checks it only after us.
            draft.refuse(Reason.INVALID, layer.name, path, f"reads the label {key}, and {fault}")
        else:
            return True
        return False
