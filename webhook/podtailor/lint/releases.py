"""Finds what an older release of podtailor would refuse in a policy, for a check before a rollback."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from podtailor.kube.names import quote
from podtailor.kube.tree import Json, Location
from podtailor.policy.problems import InputError, Problem, listing

# The release that first accepted each field of a policy's spec. `*` is any entry of a list or a mapping.
# A new field needs a place here, and a test fails until it has one.
FIELDS = {
    "0.1.0": """
        mode namespaces namespaceSelector platformDefaults templates
        rules rules.*.name rules.*.defaults rules.*.override rules.*.enforce
        rules.*.when rules.*.when.podSelector rules.*.when.gpu
        gpu gpu.resource gpu.aliases gpu.modelLabels gpu.tolerate gpu.hideFromOtherContainers
        accelerators accelerators.*.resource accelerators.*.maxCount
        accelerators.*.perGpu accelerators.*.fragment
        guardrails guardrails.allowedTemplates guardrails.allowedAccelerators guardrails.allowedFields
        guardrails.deniedFields guardrails.maxResources guardrails.sizeOperatorPods
    """,
    "0.2.0": """
        substitute platformDefaults.storage templates.*.description
        rules.*.when.namespaces rules.*.when.tasks rules.*.when.accelerators rules.*.when.roles
        rules.*.when.attempt rules.*.when.attempt.min rules.*.when.attempt.max
        rules.*.when.requests rules.*.when.requests.*.min rules.*.when.requests.*.max
        rules.*.growOnRetry rules.*.growOnRetry.*.factor rules.*.growOnRetry.*.max
        gpu.shares gpu.claimTemplates
        accelerators.*.description accelerators.*.extends accelerators.*.claimTemplate
        guardrails.maxActiveDeadlineSeconds
    """,
    "0.3.0": """
        projects domains rules.*.growOnRetry.*.after
        rules.*.when.failures rules.*.when.failures.*.min rules.*.when.failures.*.max
        rules.*.sizeFromHistory rules.*.sizeFromHistory.cpu
        rules.*.sizeFromHistory.memory rules.*.sizeFromHistory.memory.max
    """,
}


class _NewValue(NamedTuple):
    """A value that a later release accepts in a field that earlier ones have too."""

    release: str
    name: str
    is_at: Callable[[Location, Any], bool]  # takes a path in the object, and the value there


def _is_share(path: Location, _: Any) -> bool:
    holders = (path[1:2] == ("rules",) and path[-2] in ("requests", "limits")) or path[-2:-1] == ("perGpu",)
    return holders and str(path[-1]).startswith(("nvidia.com/gpumem", "nvidia.com/gpucores"))


def _repeats_a_mismatch_key(_: Location, term: Any) -> bool:
    if not isinstance(term, dict) or not isinstance(keys := term.get("mismatchLabelKeys"), list):
        return False
    selector = list(_walk(term.get("labelSelector"), ()))
    is_selected = any(path[-1] in keys or (path[-1] == "key" and value in keys) for path, value in selector)
    return is_selected or len(set(map(str, keys))) < len(keys)


_NEW_VALUES = (
    _NewValue(
        "0.2.0", "`none`", lambda path, value: path[1::2] == ("accelerators", "resource") and value == "none"
    ),
    _NewValue("0.2.0", "a GPU share here", _is_share),
    _NewValue(
        "0.3.0",
        "this operator",
        lambda path, value: path[-3::2] == ("tolerations", "operator") and value in ("Lt", "Gt"),
    ),
    _NewValue("0.3.0", "a key of mismatchLabelKeys that the term names twice", _repeats_a_mismatch_key),
)


def known_release(written: str) -> str:
    """Return the release that `0.2`, `0.2.1` or `v0.2.0` belongs to. Raises InputError."""
    release = ".".join([*written.removeprefix("v").split(".")[:2], "0"])
    if release not in FIELDS:
        raise InputError(f"{quote(written)} is not a release of podtailor; use one of {listing(FIELDS)}")
    return release


def refused_by(release: str, obj: Json) -> Iterator[Problem]:
    """Yield each part of a policy or PodTemplate that is too new for `release`, which is a key of FIELDS."""
    later = list(FIELDS)[list(FIELDS).index(release) + 1 :]
    fields = [
        (("spec", *field.split(".")), arrival) for arrival in later for field in FIELDS[arrival].split()
    ]
    values = [value for value in _NEW_VALUES if value.release in later]
    reported: Location = ("",)
    for path, value in _walk({key: obj.get(key) for key in ("spec", "template")}, ()):
        if path[: len(reported)] == reported:  # Its parent has been reported.
            continue
        news = [("this field", arrival) for pattern, arrival in fields if _fits(path, pattern)]
        news += [(each.name, each.release) for each in values if len(path) > 2 and each.is_at(path, value)]
        if news:
            reported, (what, arrival) = path, news[0]
            yield Problem(
                path, f"{what} needs podtailor {arrival}, so {release} would find the {obj['kind']} invalid"
            )


def _fits(path: Location, pattern: tuple[str, ...]) -> bool:
    return len(path) == len(pattern) and all(
        step in (own, "*") for own, step in zip(path, pattern, strict=True)
    )


def _walk(value: Any, path: Location) -> Iterator[tuple[Location, Any]]:
    """Yield the path and the value of everything inside `value`, parents first."""
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
    )
    for key, entry in entries:
        yield (*path, key), entry
        yield from _walk(entry, (*path, key))
