"""Admits a case's pod, and finds each way in which the result is not what the case expects."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jsonpatch
import orjson

from podtailor.cli.diff import diff, pod_diff
from podtailor.cli.inputs import unshared
from podtailor.cli.test.format import Expect, PodExpect, Resources
from podtailor.cli.test.prepare import Prepared
from podtailor.engine.admit import admit
from podtailor.engine.decision import Decision, Outcome
from podtailor.explain.subject import pods_in
from podtailor.kube.jobs import is_job
from podtailor.kube.names import quote
from podtailor.kube.placement import Placement
from podtailor.kube.quantity import is_same_amount
from podtailor.kube.resources import SIDES
from podtailor.kube.schema import CONTAINER_LISTS, STRUCTS, all_containers
from podtailor.kube.tree import Json, Location, dig
from podtailor.lint.fragments import in_words
from podtailor.policy.held import without_marks
from podtailor.policy.problems import Invalid, Problem, listing, suggest

# Prefixes of the tolerations, the volume and the mount that an API server adds to every pod.
_ADDED_BY_THE_API_SERVER = ("node.kubernetes.io/", "kube-api-access", "/var/run/secrets")
_ORDERED_LISTS = ("env", *CONTAINER_LISTS)


class Unmet(NamedTuple):
    """One expectation of a case that did not hold."""

    path: Location  # in the case
    message: str
    diff: Sequence[str] = ()


class CaseResult(NamedTuple):
    faults: list[Unmet]
    changes: Sequence[str] = ()  # what podtailor did to the pod, as a diff


def judge(prepared: Prepared) -> CaseResult:
    """Run a case, and return each unmet expectation. Raises Invalid if it names a field that no pod has."""
    pod, expect = without_marks(prepared.pod), prepared.case.expect  # The server takes Hold's marks off too.
    if expect.roles and not is_job(pod):
        raise Invalid([Problem(("expect", "roles"), "is for a job, and this case has a pod")])
    decision = admit(pod, prepared.settings)
    if decision.problems:
        return CaseResult(list(_refusal_faults(expect, decision)))
    result = _patched(pod, decision)
    checks = _job_faults(expect, result) if is_job(result) else _pod_faults(expect, result, ("expect",))
    faults = [*_decision_faults(expect, decision), *checks]
    again = admit(result, prepared.settings)
    if again.problems:
        faults.append(Unmet((), f"a second admission refused the result: {again.message}"))
    elif again.patch:
        faults.append(
            Unmet((), "a second admission changed the result", diff(result, _patched(result, again)))
        )
    return CaseResult(faults, pod_diff(pod, result) if faults else ())


def _patched(pod: Json, decision: Decision) -> Json:
    return unshared(jsonpatch.apply_patch(pod, list(decision.patch)))


def _refusal_faults(expect: Expect, decision: Decision) -> Iterator[Unmet]:
    if expect.denied is None or decision.outcome is not Outcome.DENIED:
        yield Unmet(("expect",), f"{decision.outcome}: {decision.message}")
        return
    for index, phrase in enumerate(expect.denied):
        if phrase not in decision.message:
            message = f"the denial does not mention {quote(phrase)}: {decision.message}"
            yield Unmet(("expect", "denied", index), message)


def _decision_faults(expect: Expect, decision: Decision) -> Iterator[Unmet]:
    if expect.denied is not None:
        yield Unmet(("expect", "denied"), "the pod was allowed")
    if expect.unchanged is (is_changed := decision.outcome is Outcome.PATCHED):
        yield Unmet(("expect", "unchanged"), f"the pod was {'changed' if is_changed else 'not changed'}")
    for index, phrase in enumerate(expect.warns):
        if not any(phrase in warning for warning in decision.warnings):
            given = " | ".join(decision.warnings) or "there are none"
            yield Unmet(("expect", "warns", index), f"no warning mentions {quote(phrase)}: {given}")


def _job_faults(expect: Expect, job: Json) -> Iterator[Unmet]:
    """Check a job. Its `fields` and `lists` are paths from the job's root; the rest is under `roles`."""
    for key in ("resources", "fits", "misses"):
        if getattr(expect, key):
            raise Invalid([Problem(("expect", key), "is for a pod; for a job, put it under roles")])
    yield from _field_faults(expect, job, ("expect",), "any")
    templates = [(pod_set, pod) for pod_set, pod in pods_in(job) if pod_set]
    for role, expected in expect.roles.items():
        at = ("expect", "roles", role)
        named = [(pod_set, pod) for pod_set, pod in templates if role in pod_set.names]
        if not named:
            known = listing({name for pod_set, _ in templates for name in pod_set.names})
            yield Unmet(at, f"the job has no such role, only {known}")
        for pod_set, pod in named:
            for fault in _pod_faults(expected, pod, at):
                yield fault._replace(message=f"role {pod_set.title}: {fault.message}")


def _pod_faults(expect: PodExpect, pod: Json, at: Location) -> Iterator[Unmet]:
    yield from _resource_faults(expect, pod, at)
    yield from _field_faults(expect, pod, at, "PodTemplateSpec")
    yield from _placement_faults(expect, pod, at)


def _resource_faults(expect: PodExpect, pod: Json, at: Location) -> Iterator[Unmet]:
    containers = {container["name"]: container for container in all_containers(pod["spec"])}
    for name, resources in expect.resources.items():
        where = (*at, "resources", name)
        if name not in containers:
            yield Unmet(where, f"the pod has no such container, only {listing(containers)}")
            continue
        found = {side: dig(containers[name], ("resources", side)) or {} for side in SIDES}
        wanted = {side: _wanted_amounts(resources, side, found[side]) for side in SIDES}
        if wanted != found:
            yield Unmet(where, "differs (- expected, + found)", diff(wanted, found))


def _wanted_amounts(resources: Resources, side: str, found: Json) -> Json:
    """Return the expected requests or limits. An amount that equals the pod's is spelt as the pod's."""
    return {
        name: found[name] if is_same_amount(amount.text, found.get(name)) else amount.text
        for name, amount in (resources.both or getattr(resources, side) or {}).items()
    }


def _field_faults(expect: PodExpect, pod: Json, at: Location, root: str) -> Iterator[Unmet]:
    for path, wanted in expect.fields.items():
        where = (*at, "fields", path)
        found, kind = _follow(pod, root, path.split("/"), where)
        if not (kind == "quantity" and is_same_amount(wanted, found)):
            yield from _difference(where, path, wanted, found)
    for path, wanted in expect.lists.items():
        where = (*at, "lists", path)
        *steps, field = path.split("/")
        entries, kind = _follow(pod, root, steps, where)
        if not (kind.startswith("[]") or isinstance(entries, list)):
            raise Invalid([Problem(where, "must be a list and a field of it, such as spec/tolerations/key")])
        _follow(entries[0] if entries else None, kind.removeprefix("[]"), [field], where)
        values = [_follow(entry, "any", [field], where)[0] for entry in entries or ()]
        found = [v for v in values if v in wanted or not str(v).startswith(_ADDED_BY_THE_API_SERVER)]
        if steps[-1] not in _ORDERED_LISTS:
            wanted, found = sorted(wanted, key=orjson.dumps), sorted(found, key=orjson.dumps)
        yield from _difference(where, path, wanted, found)


def _difference(where: Location, path: str, wanted: Any, found: Any) -> Iterator[Unmet]:
    name = path.rpartition("/")[2].replace("~1", "/")
    if lines := diff({name: wanted}, {name: found}):
        yield Unmet(where, "differs (- expected, + found)", lines)


def _follow(value: Any, kind: str, steps: Sequence[str], where: Location) -> tuple[Any, str]:
    """Return the value at a path (None if absent), and its type in the pod schema."""
    for step in (step.replace("~1", "/") for step in steps):
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        elif isinstance(value, list):  # of several with one name, the last takes effect
            value = next((e for e in reversed(value) if isinstance(e, dict) and e.get("name") == step), None)
        else:
            value = value.get(step) if isinstance(value, dict) else None
        fields = STRUCTS[kind]["fields"] if kind in STRUCTS else {}
        if kind[:2] in ("[]", "{}") or step in fields:
            kind = fields.get(step, kind[2:])
        elif value is not None or kind == "any":  # a field that is newer than podtailor's schema
            kind = "any"
        else:  # A misspelt field is absent from every pod, so expecting null of it could never fail.
            hint = suggest(step, fields) if fields else "write ~1 for a / inside a key"
            raise Invalid([Problem(where, f"{quote(step)} is not a field there; {hint}")])
    return value, kind


def _placement_faults(expect: PodExpect, pod: Json, at: Location) -> Iterator[Unmet]:
    placement = Placement.read(pod)
    for key, nodes, is_wanted in (("fits", expect.fits, True), ("misses", expect.misses, False)):
        for index, labels in enumerate(nodes):
            if placement.selects(labels) != is_wanted:
                shown = ", ".join(f"{label}={value}" for label, value in labels.items()) or "nothing"
                verb = "does not select" if is_wanted else "selects"
                message = f"the pod {verb} a node labelled {shown}; it asks for {in_words(placement)}"
                yield Unmet((*at, key, index), message)
