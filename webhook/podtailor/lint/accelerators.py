"""Checks what an accelerator extends, and whether `allowedAccelerators` can do what it seems to promise."""

from collections.abc import Iterable, Iterator
from itertools import chain

import orjson

from podtailor.kube.placement import Placement
from podtailor.lint.finding import LintFinding
from podtailor.lint.neighbours import Neighbours, Place, PolicyFile
from podtailor.policy.catalog.objects import CompiledRule, Policy
from podtailor.policy.catalog.settings import Settings, combine
from podtailor.policy.devices.accelerators import Accelerators
from podtailor.policy.globs import matches_any
from podtailor.policy.problems import Problem


def in_force(policies: Iterable[Policy]) -> Settings:
    """Return the settings of these policies, with any Audit policy among them in force."""
    settings = combine(list(policies))
    return settings.with_in_force(*settings.audited) if settings.audited else settings


def accelerators_seen_by(policy: Policy, policies: Iterable[Policy]) -> Accelerators:
    """Return the accelerators that `policy` and the ones before it define."""
    ordered = in_force(policies).policies
    return Accelerators([each.accelerators for each in ordered[: ordered.index(policy) + 1]])


def definition_findings(
    file: PolicyFile, covering: list[Policy], near: Neighbours, may_lack_presets: bool
) -> Iterator[LintFinding]:
    """Yield an error for an `extends` that fails everywhere, and a warning for one that fails somewhere."""
    certain = accelerators_seen_by(file.policy, covering)
    for name in file.policy.accelerators:
        where, accelerator = ("spec", "accelerators", name), certain[name]
        if accelerator.warning:
            yield LintFinding(file.document, Problem(where, accelerator.warning))
        if not accelerator.fault:
            continue
        others = [other for other in near.of(file) if other.policy.accelerators]
        possible = (each.policy for each in others if file.policy.is_audit or not each.policy.is_audit)
        base = accelerator.spec.extends
        if fault := accelerators_seen_by(file.policy, possible)[name].fault:
            # One that extends its own name builds on a preset, which these files needn't hold.
            hint = "; if a preset does, lint with --preset" if base == name and may_lack_presets else ""
            yield LintFinding(file.document, Problem(where, fault + hint), is_error=not hint)
        elif any(accelerators_seen_by(file.policy, near.at(file, at))[name].fault for at in file.places()):
            message = (
                f"extends {base}, which comes from a policy that selects fewer namespaces, projects or "
                f"domains; elsewhere a pod that asks for {name} is refused, so narrow this policy"
            )
            yield LintFinding(file.document, Problem(where, message))


def bare_gpu_warnings(file: PolicyFile, near: Neighbours) -> Iterator[Problem]:
    """Warn if only some models are allowed, but a pod that asks for just a GPU count can land on any."""
    guardrails = file.policy.spec.guardrails
    if not guardrails or guardrails.allowed_accelerators is None or "*" in guardrails.allowed_accelerators:
        return
    for place in file.places():
        settings = in_force(near.at(file, place))
        models = {
            name: found for name, each in settings.accelerators.items() if (found := each.spec.placement)
        }
        labels = settings.gpu.model_labels.union(*(model.selector for model in models.values()))
        labels |= {
            need.key for model in models.values() for need in model.requirements() if need.operator == "In"
        }
        if models and not _bans_gpus(settings) and not any(_places(r, labels, place) for r in settings.rules):
            allowed = (
                model for name, model in models.items() if matches_any(name, guardrails.allowed_accelerators)
            )
            message = (
                "limits only the `accelerator` annotation, so a pod with just a GPU count can land on "
                f"any model; add the rule {_default_model_rule(next(chain(allowed, models.values())))}"
            )
            yield Problem(("spec", "guardrails", "allowedAccelerators"), message)
            return


def _bans_gpus(settings: Settings) -> bool:
    caps = (cap for _, rails in settings.guardrails for cap in (rails.max_resources or {}).items())
    return any(not cap.milli and settings.gpu.is_capped_by(name, settings.gpu.resource) for name, cap in caps)


def _places(rule: CompiledRule, model_labels: frozenset[str], place: Place) -> bool:
    """Return whether the rule chooses a model for every pod that has a GPU."""
    conditions = dict(rule.spec.conditions)
    namespaces = conditions.pop("namespaces", None)
    is_here = not namespaces or not place.namespace or matches_any(place.namespace, namespaces)
    placements = filter(None, (layer.fragment.placement for layer in rule.layers))
    return (
        is_here and conditions in ({}, {"gpu": True}) and any(each.keys & model_labels for each in placements)
    )


def _default_model_rule(model: Placement) -> str:
    """Return a rule as one line of YAML."""
    lists = (need for need in model.requirements() if need.operator == "In")
    selector = dict(model.selector) or {need.key: min(need.values) for need in lists}
    written = ", ".join(f"{key}: {orjson.dumps(value).decode()}" for key, value in selector.items())
    return f"{{name: default-gpu, when: {{gpu: true}}, defaults: {{nodeSelector: {{{written}}}}}}}"
