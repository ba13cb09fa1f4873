"""Checks a policy's spec against its model, and words pydantic's errors for people."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from podtailor.kube.names import quote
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
from podtailor.policy.problems import MAX_PROBLEMS, Invalid, Location, Problem, suggest
from podtailor.policy.redaction import without_env_values
from podtailor.policy.spec import models, rule_models
from podtailor.policy.spec.values import Failures

SCOPE_FIELDS = ("namespaces", "namespaceSelector")
_CLUSTER_ONLY = (*SCOPE_FIELDS, "allowedFields", "sizeOperatorPods")
_WANTED = {
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "float_type": "a number without quotes",
    "int_type": "a whole number without quotes",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "text; quote it",
}


def spec_problems(model: type[models.PolicySpec], written: Any) -> tuple[Problem, ...]:
    """The first MAX_PROBLEMS problems of a spec."""
    substitutes = isinstance(written, dict) and written.get("substitute") is True
    try:
        spec = model.model_validate(marked(written) if substitutes else written, context=Failures())
        found = _circular_references(spec) if substitutes else iter(())
    except ValidationError as error:
        found = (problem for detail in error.errors() for problem in _explain(detail))
    problems = [
        p.under("spec") if substitutes else _with_hint(p).under("spec") for p in islice(found, MAX_PROBLEMS)
    ]
    return without_env_values(problems, [repr(written)]) if problems else ()


def _with_hint(problem: Problem) -> Problem:
    if MARK not in problem.message or problem.path[-1:] != ("labels",):
        return problem
    return problem._replace(message=f"{problem.message}; to have it replaced, set `substitute: true`")


def _circular_references(spec: models.PolicySpec) -> Iterator[Problem]:
    """References to a label that a rule sets, or that is itself substituted."""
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


def _explain(detail: ErrorDetails) -> Iterator[Problem]:
    path = tuple(step for step in detail["loc"] if step != "[key]")
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Invalid):
        yield from (problem.under(*path) for problem in cause.problems)
    elif cause:
        yield Problem(path, str(cause))
    elif detail["type"] == "extra_forbidden":
        yield Problem(path, _unknown_field(path))
    elif detail["type"] == "missing":
        is_growth = path[-3:-2] == ("growOnRetry",)
        yield Problem(path, "is required" + ("; write {factor: 2, max: 256Gi}, for example" * is_growth))
    elif detail["type"] == "too_short":
        yield Problem(path, "is empty, so it would match nothing; add an entry, or remove it")
    elif path[-3:-1] == ("when", "attempt"):
        yield Problem(path, f"{_shown(detail['input'])} must be a whole number from 1 to {MAX_ATTEMPT}")
    elif detail["type"] in _WANTED:
        yield Problem(path, f"{_shown(detail['input'])} must be {_WANTED[detail['type']]}")
    else:
        yield Problem(path, detail["msg"].replace("Input", _shown(detail["input"]), 1))


def _shown(value: Any) -> str:
    return "this" if isinstance(value, dict | list) else quote(value)


def _unknown_field(path: tuple[str | int, ...]) -> str:
    name = str(path[-1])
    if name in _CLUSTER_ONLY and path[:-1] == (() if name in SCOPE_FIELDS else ("guardrails",)):
        return "is for a ClusterTailorPolicy only; remove it, or change the kind"
    model: type[models.Model]
    match path[:-1]:
        case ("rules", _):
            model = models.Rule
        case ("rules", _, "when"):
            model = rule_models.When
        case ("rules", _, "when", *_):
            model = rule_models.AttemptRange  # which has the fields of every range
        case ("rules", _, "growOnRetry", _):
            model = rule_models.Growth
        case ("accelerators", _):
            model = models.Accelerator
        case ("gpu",):
            model = models.Gpu
        case ("guardrails",):
            model = models.ClusterGuardrails
        case _:
            model = models.ClusterPolicySpec
    return f"is not a field; {suggest(name, (field.alias or '' for field in model.model_fields.values()))}"
