"""Denies changes that the `override` annotation may not make. Restating a value is not a change."""

from collections.abc import Iterable, Iterator
from typing import Any

from podtailor.engine.checks.protected import restarts_task
from podtailor.engine.draft import Draft
from podtailor.engine.ledger import Field
from podtailor.engine.plan import Plan
from podtailor.kube.placement import SELECTOR_PATH, TERMS_PATH
from podtailor.kube.tree import Entry, Path, key_of
from podtailor.policy import flyte
from podtailor.policy.fragments.fragment import PROTECTED
from podtailor.policy.fragments.layers import Rank
from podtailor.policy.problems import MAX_PROBLEMS, Reason

# What `override` may always set. Tolerations, volumes, mounts and env depend on the entry: see _is_harmless.
OPEN_FIELDS = (
    "metadata.labels",
    "metadata.annotations",
    "spec.nodeSelector",
    "spec.affinity",
    "spec.topologySpreadConstraints",
    "spec.activeDeadlineSeconds",
    "spec.containers.resources",
    "spec.initContainers.resources",
)


def check_override(draft: Draft, plan: Plan) -> None:
    if not plan.annotations.override:
        return
    # A container that becomes a native sidecar is judged in the list that it was written in.
    moved = {each.path: each.written_in for each in plan.containers if each.written_in != each.list_name}
    for path, field in draft.fields.items():
        if change := _change_by_override(path, field):
            draft.budget.check()
            written = ("spec", moved[path[:3]], *path[2:]) if path[:3] in moved else path
            _check_change(draft, plan, written, change)
        if len(draft.problems) >= MAX_PROBLEMS:
            break


def _change_by_override(path: Path, field: Field) -> Field | None:
    """Return the field as the override left it, or None if the override has no effect on the final pod."""
    while field.layer.rank in (Rank.HISTORY, Rank.GROWTH, Rank.DEADLINE) and len(field.claims) > 1:
        field = Field(field.before, field.claims[:-1])  # They only scale what the override asked for.
    if field.layer.rank is Rank.SIZE and path[1] == "volumes" and len(field.claims) > 1:
        # `shm` only resizes a volume, so what an override made of it still stands.
        unsized = Field(field.before, field.claims[:-1])
        if unsized.value == unsized.beneath:
            return None
        field = Field(field.before, [*unsized.claims, (unsized.layer, field.value)])
    return field if field.layer.rank is Rank.OVERRIDE and field.value != field.beneath else None


def _check_change(draft: Draft, plan: Plan, path: Path, field: Field) -> None:
    if flyte.is_protected(path) or restarts_task(plan, path, field.value):
        draft.refuse(Reason.PROTECTED, field.layer.name, path, PROTECTED)
        return
    touched = sorted(set(_touched_fields(path, field)))
    for origin, guardrails in draft.settings.guardrails:
        for denied in guardrails.denied_fields or ():
            if any(_is_within(name, (denied,)) for name in (*touched, *_removal(path, field))):
                message = f"{denied} is in guardrails.deniedFields of {origin}; remove it from the override"
                draft.refuse(Reason.GUARDRAIL, field.layer.name, path, message)
                return
    if _is_harmless(draft, plan, path, field):
        return
    # Allowing any field of an env entry or a volume also allows its name.
    named = [name for name in touched if not name.endswith(("env.name", "volumes.name"))] or touched
    allowed = OPEN_FIELDS + draft.settings.allowed_fields
    if refused := [name for name in named if not _is_within(name, allowed)]:
        shown = f" to {field.value!r}" if isinstance(field.value, str | int) else ""
        message = (
            f"an override may not set this{shown}; use a template, or have a ClusterTailorPolicy "
            f"list {_common_parent(refused)} in guardrails.allowedFields"
        )
        draft.refuse(Reason.GUARDRAIL, field.layer.name, path, message)


def _touched_fields(path: Path, field: Field) -> Iterator[str]:
    """Yield the dotted path of each value inside the field, leaving out list entries' names."""
    dotted = ".".join(step for step in path if not isinstance(step, Entry))
    yield from _leaves(dotted, field.beneath if field.value is None else field.value)
    if path[1] == "volumes" and len(field.value or ()) == 1:  # the API server's default source
        yield f"{dotted}.emptyDir"
    if path[1] == "volumes" and field.beneath:  # replacing a volume takes its old source away
        yield from _leaves(dotted, field.beneath)


def _leaves(dotted: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(f"{dotted}.{key}", inner)
    elif isinstance(value, list) and value:
        for inner in value:
            yield from _leaves(dotted, inner)
    else:
        yield dotted


def _removal(path: Path, field: Field) -> Iterator[str]:
    """Yield the key under `remove` that caused this change, if one did."""
    removed = field.layer.fragment
    if field.value is None and path[1] == "tolerations":
        yield "remove.tolerations"
    elif path[:-1] in (SELECTOR_PATH, TERMS_PATH) and key_of(path[-1]) in removed.removed_labels:
        yield "remove.nodeLabels"


def _is_within(dotted: str, parents: Iterable[str]) -> bool:
    """Return whether the path is at or under one of the parents. A parent that ends in `*` is a prefix."""
    return any(f"{dotted}.".startswith(p[:-1] if p.endswith("*") else f"{p}.") for p in parents)


def _common_parent(names: list[str]) -> str:
    """Return the paths' common parent, at most four steps deep, such as `spec.volumes.hostPath`."""
    depth = 3 if names[0].startswith("spec.volumes.") else 4
    steps = zip(*(name.split(".")[:depth] for name in names), strict=False)
    common = []
    for alternatives in steps:
        if len(set(alternatives)) > 1:
            break
        common.append(alternatives[0])
    return ".".join(common)


def _is_harmless(draft: Draft, plan: Plan, path: Path, field: Field) -> bool:
    entry = field.value
    in_primary = plan.primary is not None and path[:3] == plan.primary.path
    match path:
        case ("spec", "tolerations", _):
            return entry is None or _is_ordinary_taint(entry.get("key") or "")
        case ("spec", "volumes", _):
            return _is_new_empty_dir(field)
        case (_, _, _, "volumeMounts", _) if in_primary:
            volume = draft.fields.get(("spec", "volumes", Entry(entry["name"])))
            return field.beneath is None and volume is not None and _is_new_empty_dir(volume)
        case (_, _, _, "env", _) if in_primary:
            sources = entry.get("valueFrom", {}).keys()
            return sources <= {"fieldRef"} and not entry["name"].startswith("NVIDIA_")
    return False


def _is_ordinary_taint(key: str) -> bool:
    return key not in ("", "CriticalAddonsOnly") and not key.startswith("node-role.kubernetes.io/")


def _is_new_empty_dir(volume: Field) -> bool:
    first_layer, first = volume.claims[0]
    is_empty_dir = all(entry and entry.keys() <= {"name", "emptyDir"} for entry in (first, volume.value))
    return first_layer.rank is Rank.OVERRIDE and is_empty_dir
