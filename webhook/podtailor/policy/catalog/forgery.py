"""Detects an object whose `project` or `domain` label contradicts what the rest of the object says.

Policies select an object by its labels, but a Flyte 1 launch or a Ray group can replace those. Flyte's own
environment variables still name the real project and domain.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from podtailor.kube.jobs import is_job, kind_of
from podtailor.kube.names import quote
from podtailor.kube.pod_sets import find_entries
from podtailor.kube.schema import all_containers
from podtailor.kube.tree import Json, dig, show_path
from podtailor.policy.catalog.scopes import DOMAIN, MAX_VALUE_LENGTH, PROJECT, label_of
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import Problem, Reason

_VARIABLES = {"FLYTE_INTERNAL_EXECUTION_PROJECT": PROJECT, "FLYTE_INTERNAL_EXECUTION_DOMAIN": DOMAIN}
# Each pair of a project and a domain costs a look-up, and an honest object has one pair.
_MAX_PAIRS = 64

# A label's key, a value for it, and the place in the object that gives that value.
_Claim = tuple[str, object, str]


def forged_scope(manifest: Json, settings: Settings) -> Problem | None:
    """Return a reason to deny a pod or job, if a label or variable inside it would select other policies."""
    if not settings.scopes:
        return None
    own = {key: label_of(manifest, key) for key in (PROJECT, DOMAIN)}
    # label → value → where it was first found, or None for the object's own label
    values: dict[str, dict[str | None, str | None]] = {key: {value: None} for key, value in own.items()}
    for key, value, place in _claims(manifest):
        if isinstance(value, str):
            values[key].setdefault(value[:MAX_VALUE_LENGTH], place)
    if len(values[PROJECT]) == len(values[DOMAIN]) == 1:
        return None
    selected = [index.in_force(own[PROJECT], own[DOMAIN]) for index in settings.scopes]
    for count, (project, domain) in enumerate(product(values[PROJECT], values[DOMAIN])):
        if count >= _MAX_PAIRS or selected != [index.in_force(project, domain) for index in settings.scopes]:
            key, value = (DOMAIN, domain) if project == own[PROJECT] else (PROJECT, project)
            label = f"the label {key} is {'missing' if own[key] is None else quote(own[key])}"
            message = (
                f"{label}, but {values[key][value]} names a {key} that other policies select; "
                f"don't set `{key}` in a launch's labels, a pod template or a Ray group"
            )
            return Problem((), message, reason=Reason.PROTECTED)
    return None


def _claims(manifest: Json) -> Iterator[_Claim]:
    """Yield what the object says of its project and domain. The engine reports any malformed part."""
    if manifest.get("kind") == "Pod" or not is_job(manifest):
        yield from _variables(manifest)
    elif kind := kind_of(manifest):
        for role, path, entry in find_entries(manifest, kind):
            with suppress(TypeError, AttributeError, KeyError):
                pod = (
                    kind.stand_in(manifest, role.name, entry) if kind.stand_in else dig(entry, role.template)
                )
                yield from _variables(pod)
                # KubeRay puts a group's own `labels` on the group's pods.
                for labels in filter(None, (dig(pod, ("metadata", "labels")), entry.get("labels"))):
                    for key in (PROJECT, DOMAIN):
                        yield key, labels.get(key), f"a label in {show_path(path)}"


def _variables(pod: Json) -> Iterator[_Claim]:
    with suppress(TypeError, AttributeError, KeyError):
        for container in all_containers(pod["spec"]):
            for entry in container.get("env") or ():
                if (name := entry.get("name")) in _VARIABLES:
                    yield _VARIABLES[name], entry.get("value"), f"the variable {name}"
