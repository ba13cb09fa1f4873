"""Checks a policy's spec against its model."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from podtailor.kube.tree import Location
from podtailor.policy.attempts import MAX_ATTEMPT
from podtailor.policy.fragments.fragment import Fragment
from podtailor.policy.fragments.substitution import (
    MARK,
    Substitutable,
    circular_fault,
    labels_of,
    marked,
    references,
)
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Problem
from podtailor.policy.redaction import without_env_values
from podtailor.policy.spec import models
from podtailor.policy.spec.errors import problems_in, shown
from podtailor.policy.spec.values import ProblemCount

_CLUSTER_ONLY = (
    ("namespaces",),
    ("namespaceSelector",),
    ("guardrails", "allowedFields"),
    ("guardrails", "sizeOperatorPods"),
)
_FOR_THE_CLUSTER = "is for a ClusterTailorPolicy only; remove it, or change the kind"


def validate_spec(model: type[models.PolicySpec], written: Any) -> models.PolicySpec:
    """Return the spec as a model. Raises Invalid, with the first MAX_PROBLEMS problems and no env value."""
    substitutes = isinstance(written, dict) and written.get("substitute") is True
    try:
        spec = model.model_validate(marked(written) if substitutes else written, context=ProblemCount())
        found = _circular_references(spec) if substitutes else iter(())
    except ValidationError as error:
        found = problems_in(error, model, _reword)
    problems = [
        p.under("spec") if substitutes else _with_hint(p).under("spec") for p in islice(found, MAX_PROBLEMS)
    ]
    if problems:
        raise Invalid(without_env_values(problems, [repr(written)]))
    return spec


def _with_hint(problem: Problem) -> Problem:
    if MARK not in problem.message or problem.path[-1:] != ("labels",):
        return problem
    return problem._replace(message=f"{problem.message}; to have it replaced, set `substitute: true`")


def _circular_references(spec: models.PolicySpec) -> Iterator[Problem]:
    """Yield each `${pod.labels.KEY}` whose label a rule sets, or whose label is itself substituted."""
    fragments: dict[Location, Fragment] = {
        ("templates", n): t.fragment for n, t in (spec.templates or {}).items()
    }
    accelerators = (spec.accelerators or {}).items()
    fragments |= {
        ("accelerators", name, "fragment"): each.fragment for name, each in accelerators if each.fragment
    }
    setters: dict[str, str] = {}
    for index, rule in enumerate(spec.rules or ()):
        for part, fragment in rule.fragments():
            fragments["rules", index, part] = fragment
            setters |= dict.fromkeys(labels_of(fragment), f"rule {rule.name}")
    for where, fragment in fragments.items():
        own = {key for key, text in labels_of(fragment).items() if isinstance(text, Substitutable)}
        for path, text in references(fragment):
            if key := next((key for key in text.labels if key in setters or key in own), None):
                yield Problem((*where, *path), circular_fault(key, setters.get(key, "this fragment")))


def _reword(detail: ErrorDetails) -> str | None:
    """Return a message for the errors that have a better one in a policy than the general one."""
    kind, path = detail["type"], detail["loc"]
    if kind == "extra_forbidden" and path[-3:-1] == ("sizeFromHistory", "cpu"):
        return "is not a field, since cpu is never raised; write `cpu: {}`"
    if kind == "extra_forbidden":
        return _FOR_THE_CLUSTER if path in _CLUSTER_ONLY else None
    if kind == "missing" and path[-3:-2] == ("growOnRetry",):
        return "is required; write {factor: 2, max: 256Gi}, for example"
    if kind == "missing" and path[-3:] == ("sizeFromHistory", "memory", "max"):
        return "is required, since memory may be raised; write `max: 256Gi`, for example"
    if kind == "too_short" and path[-1] == "after":
        return "is empty; list causes such as OutOfMemory, or remove it to grow on every retry"
    if kind == "too_short":
        return "is empty, so it would match nothing; add an entry, or remove it"
    if path[-3:-1] == ("when", "attempt"):
        return f"{shown(detail['input'])} must be a whole number from 1 to {MAX_ATTEMPT}"
    return None
