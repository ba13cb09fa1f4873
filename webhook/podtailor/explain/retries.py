"""Finds what a retry gets that its first attempt didn't, and from which step or rule."""

from dataclasses import dataclass, replace

import orjson

from podtailor.engine.decision import Decision
from podtailor.engine.wording import hidden_if_env
from podtailor.explain.record.provenance import Provenance, fields_of, unnumbered
from podtailor.kube.tree import Json, dig
from podtailor.policy.annotations.keys import GROWN_FROM, GROWN_FROM_PATH
from podtailor.policy.attempts import attempt_of, causes_of, noted_causes
from podtailor.policy.fragments.layers import POD, LayerKind


@dataclass(frozen=True)
class Retry:
    attempt: int
    fields: list[Provenance]  # each `previous` is the value without the retry
    failures: list[str]  # why the earlier attempts ended, oldest first


def against_first_attempt(attempt: int, now: Decision, first: Decision) -> Retry:
    """Return the fields in which this attempt's pod differs from the first attempt's."""
    if now.problems or first.problems:
        return Retry(attempt, [], failures_of(now.pod))
    before, after = dict(fields_of(first.pod)), dict(fields_of(now.pod))
    fields = []
    for path in {**now.fields, **first.fields}:
        if path[-1] == GROWN_FROM:  # It only repeats the previous amounts.
            continue
        if (value := after.get(unnumbered(path))) != (previous := before.get(unnumbered(path))):
            layer = now.fields[path].layer if path in now.fields else POD
            value, previous = hidden_if_env(path, value), hidden_if_env(path, previous)
            fields.append(Provenance(path, value, previous, True, layer.id, []))
    return Retry(attempt, fields, failures_of(now.pod))


def recorded_retry(pod: Json, recorded: list[Provenance]) -> Retry | None:
    """Return a stored pod's attempt and what grew, from `grown-from`. Return None for a first attempt."""
    if not is_retry(pod):
        return None
    fields = []
    for field in recorded:
        match field.path:
            case ("spec", "containers", _, "resources", side, name) if field.layer.kind is LayerKind.RULE:
                if (amount := _amount_before_growth(pod, name, side)) is not None:
                    fields.append(replace(field, previous=amount))
    return Retry(attempt_of(pod), fields, failures_of(pod))


def is_retry(pod: Json) -> bool:
    """Return whether an earlier pod of the task failed. On Flyte 2 a lost node is no new attempt."""
    return attempt_of(pod) > 1 or bool(noted_causes(pod))


def failures_of(pod: Json) -> list[str]:
    """Return why the earlier attempts failed, oldest first, or nothing if no cause was noted."""
    return list(causes_of(pod)) if noted_causes(pod) else []


def _amount_before_growth(pod: Json, resource: str, side: str) -> object:
    try:
        return orjson.loads(dig(pod, GROWN_FROM_PATH))[resource][side]
    except (ValueError, TypeError, KeyError):  # anyone can forge the note
        return None
