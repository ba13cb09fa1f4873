"""Applies `sizeFromHistory`: gives the primary the requests and the memory limit of its TaskProfile."""

from collections.abc import Mapping

from podtailor.engine import gpus
from podtailor.engine.containers import Container
from podtailor.engine.draft import Draft
from podtailor.engine.layers.headroom import Headroom
from podtailor.engine.layers.history_note import RESOURCES, SizingNote, read_note
from podtailor.engine.layers.preview import preview
from podtailor.engine.ledger import Repair
from podtailor.engine.plan import Plan, Sizing
from podtailor.kube.pod_sets import PLAIN
from podtailor.kube.quantity import Quantity, from_milli, parse_quantity
from podtailor.kube.resources import SIDES, amounts
from podtailor.kube.tree import Json, dig
from podtailor.policy import flyte
from podtailor.policy.annotations.keys import SIZED_FROM, SIZED_FROM_PATH
from podtailor.policy.attempts import causes_of
from podtailor.policy.catalog.objects import CompiledRule
from podtailor.policy.fragments.fragment import ContainerFragment, Fragment
from podtailor.policy.fragments.layers import Layer, LayerId, LayerKind, Rank
from podtailor.policy.fragments.merge_rules import Assign
from podtailor.policy.lazy import lazy
from podtailor.policy.spec.profile import (
    ASKED_LABEL,
    MAX_REDUCTION,
    TASK_LABELS,
    TASK_PROFILE,
    Asked,
    Profile,
)

Sizes = dict[tuple[str, str], Quantity]  # (resource, side) → amount


def add_history(draft: Draft, plan: Plan) -> None:
    rules = {
        name: rule
        for rule in plan.rules
        if rule.spec.size_from_history
        for name in RESOURCES
        if getattr(rule.spec.size_from_history, name)
    }
    if not rules or not (primary := plan.primary) or _belongs_to_a_job(draft):
        return
    restored = _undo_earlier_sizing(draft, plan, primary)
    unsized = preview(draft, plan, plan.layers)
    if unsized.problems:  # the real pass denies the pod for them, and a new size must not hide them
        return
    own = _sizes(unsized.current(primary))
    asked = Asked.of(_asked(own, "cpu"), _asked(own, "memory")).label
    profile = _profile(draft, asked)
    not_lowered = _why_not_lower(draft, plan) if profile else None
    changed: Sizes = {}
    if profile and not plan.annotations.keep_size:
        sizer = _Sizer(draft, plan, primary, profile, may_lower=not not_lowered)
        for name, rule in rules.items():
            changed |= sizer.size(name, rule, own)
    held = _held_in_place(draft, primary, unsized, own, changed)
    note = None
    if profile and changed:
        pairs = {key: (own[key], after) for key, after in changed.items()}
        note = SizingNote(pairs, profile.name, profile.runs, profile.largest_peak).write()
    # The pod still has the earlier admission's amounts, so each one that was undone needs a value.
    sizes = {key: own[key] for key in restored if key in own} | held | changed
    plan.add(draft, _layers(draft, rules, sizes, asked, note))
    before = {name: own[name, "requests"] for name in rules if (name, "requests") in own}
    requests = {name: (amount, changed.get((name, "requests"), amount)) for name, amount in before.items()}
    plan.sizing = Sizing(asked, profile, not_lowered, requests)


def _belongs_to_a_job(draft: Draft) -> bool:
    request = draft.request
    return bool(request.pod_set or request.role != PLAIN or flyte.other_controller(draft.metadata))


def _undo_earlier_sizing(draft: Draft, plan: Plan, primary: Container) -> list[tuple[str, str]]:
    """Make the layers see the amounts from before an earlier admission's sizing. Return which those are."""
    if not (note := read_note(draft.annotations.get(SIZED_FROM))):
        return []
    earlier, restored = plan.resources.earlier_amounts, []
    for (name, side), (before, after) in note.amounts.items():
        before_growth = earlier.get(side, {}).get(name)
        present = before_growth.milli if before_growth else amounts(primary.own, side).get(name)
        if present == after.milli:  # otherwise someone has set it since, and that is now the pod's own
            earlier.setdefault(side, {})[name] = before
            restored.append((name, side))
    return restored


def _sizes(container: Json) -> Sizes:
    """Return the container's cpu and memory. As in the API server, a missing request equals its limit."""
    sizes: Sizes = {}
    for name in RESOURCES:
        request, limit = (dig(container, ("resources", side, name)) for side in SIDES)
        if limit is not None:
            sizes[name, "requests"] = sizes[name, "limits"] = parse_quantity(limit)
        if request is not None:
            sizes[name, "requests"] = parse_quantity(request)
    return sizes


def _asked(own: Sizes, name: str) -> Quantity | None:
    limit = own.get((name, "limits"))
    return limit if limit and limit.milli else own.get((name, "requests"))


def _profile(draft: Draft, asked: str) -> Profile | None:
    """Return the task's profile for this size. An invalid one is skipped, with a warning."""
    labels = draft.metadata.get("labels") or {}
    project, domain, task = (labels.get(key) or "" for key in TASK_LABELS)
    profile = draft.settings.profile(project, domain, task, asked)
    if profile and profile.problems:
        first = profile.problems[0]
        draft.warn(f"{TASK_PROFILE}/{profile.name} is invalid, and was skipped", first.path, first.message)
        return None
    return profile


def _why_not_lower(draft: Draft, plan: Plan) -> str | None:
    if plan.annotations.keep_size:
        return f"the pod has {plan.annotations.sources['keep-size']}"
    if causes_of(draft.original):
        return "an earlier attempt failed"
    return "the pod has a GPU" if gpus.has_gpu(draft, plan) else None


def _held_in_place(draft: Draft, primary: Container, unsized: Draft, own: Sizes, changed: Sizes) -> Sizes:
    """Return the amounts that would move only because the other side of their resource changes."""
    if not changed:
        return {}
    resized = {name for name, _ in changed}
    if Repair.REQUEST_LIMIT in unsized.repairs:  # one side was moved to meet the other, and would move back
        draft.repairs.add(Repair.REQUEST_LIMIT)
        return {key: amount for key, amount in own.items() if key[0] in resized}
    # The API server would copy a raised limit to a missing request.
    missing = resized - amounts(unsized.current(primary), "requests").keys()
    return {(name, "requests"): own[name, "requests"] for name in missing}


def _layers(
    draft: Draft, rules: Mapping[str, CompiledRule], sizes: Sizes, asked: str, note: str | None
) -> list[Layer]:
    """Return a layer for each rule that sizes a resource. The last one also writes the label and the note."""
    last = list(rules.values())[-1]
    by_rule: dict[CompiledRule, dict[str, dict[str, Quantity]]] = {last: {}}
    for (name, side), amount in sizes.items():
        by_rule.setdefault(rules.get(name, last), {}).setdefault(side, {})[name] = amount
    edits = [Assign(("metadata", "labels", ASKED_LABEL), "any", asked)]
    if note or SIZED_FROM in draft.annotations:
        edits.append(Assign(SIZED_FROM_PATH, "any", note))
    return [
        Layer(
            Rank.HISTORY,
            LayerId(LayerKind.RULE, f"{rule.spec.name} sizeFromHistory", rule.origin),
            Fragment(
                tuple(edits) if rule is last else (),
                {"containers": {"primary": ContainerFragment(amounts=sized)}} if sized else {},
            ),
        )
        for rule, sized in by_rule.items()
    ]


class _Sizer:
    """Works out how near the primary may come to its profile."""

    def __init__(
        self, draft: Draft, plan: Plan, primary: Container, profile: Profile, may_lower: bool
    ) -> None:
        self._draft, self._plan, self._primary = draft, plan, primary
        self._profile, self._may_lower = profile, may_lower
        self._enforced = plan.resources.named_by(primary, (each for each in plan.layers if each.is_enforced))

    @lazy
    def _headroom(self) -> Headroom:
        """This costs a whole merge, so it is read only for a raise, or under a LimitRange."""
        return Headroom(preview(self._draft, self._plan, self._plan.layers, with_totals=True), self._primary)

    def size(self, name: str, rule: CompiledRule, own: Sizes) -> Sizes:
        """Return the resource's new request and limit, leaving out one that stays as it is."""
        if (name, "requests") not in own:
            return {}
        own_request = request = own[name, "requests"].milli
        own_limit = limit = own[name, "limits"].milli if (name, "limits") in own else 0
        memory = rule.spec.size_from_history.memory if rule.spec.size_from_history else None
        most = memory.max if memory and name == "memory" else None  # only memory is ever raised
        wanted = self._profile.memory_request if name == "memory" else self._profile.cpu_request
        has_limit_range = bool(self._draft.settings.limit_ranges)

        if limit and self._profile.memory_limit and (name, "limits") not in self._enforced:
            limit = self._raised(name, "limits", limit, self._profile.memory_limit.milli, most)
        if (name, "requests") not in self._enforced:
            least = _least_request(name, own_request) if self._may_lower else own_request
            request = max(wanted.milli if wanted else own_request, least)
            if has_limit_range:
                request = max(request, self._headroom.least_request(name, limit))
            if request > own_request:
                request = self._raised(name, "requests", own_request, min(request, limit), most)
        if has_limit_range and limit > own_limit:
            limit = max(own_limit, self._headroom.within_ratio(name, limit, request))

        known = [wanted, self._profile.memory_limit, most, own.get((name, "limits"))]
        return {
            (name, side): _spelt(name, after, known)
            for side, before, after in (("requests", own_request, request), ("limits", own_limit, limit))
            if after != before
        }

    def _raised(self, name: str, side: str, own: int, wanted: int, most: Quantity | None) -> int:
        """Return as much of `wanted` as the rule's `max` and the caps allow, and never less than `own`."""
        wanted = min(wanted, most.milli if most else 0)
        return max(own, self._headroom.limit(name, side, wanted)) if wanted > own else own


def _least_request(name: str, own: int) -> int:
    unit = 1 if name == "cpu" else 1000  # a thousandth of a core, or a byte
    return min(-(-own // (MAX_REDUCTION * unit)) * unit, own)


def _spelt(name: str, milli: int, known: list[Quantity | None]) -> Quantity:
    """Return the amount in the words of the profile or the rule, if it is one of theirs."""
    same = (amount for amount in known if amount and amount.milli == milli)
    return next(same, None) or from_milli(milli, binary=name == "memory")
