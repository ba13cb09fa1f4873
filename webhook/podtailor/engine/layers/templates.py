"""Turns the `template`, `override-template` and `override` annotations into layers."""

from podtailor.engine.draft import Draft
from podtailor.engine.layers.names import is_allowed, not_found
from podtailor.engine.plan import Plan
from podtailor.policy.catalog.objects import Template
from podtailor.policy.fragments.layers import Layer, Rank, from_annotation
from podtailor.policy.problems import Reason


def add_templates_and_override(draft: Draft, plan: Plan) -> None:
    annotations, layers = plan.annotations, []
    for name in annotations.template:
        if template := find_template(draft, annotations.sources["template"], name):
            layers.append(template.under)
    for name in annotations.override_template:
        if template := find_template(draft, annotations.sources["override-template"], name):
            layers.append(template.over)
    if annotations.override:
        source = from_annotation(annotations.sources["override"])
        layers.append(Layer(Rank.OVERRIDE, source, annotations.override))
    if layers:
        plan.add(draft, layers)


def find_template(draft: Draft, source: str, name: str) -> Template | None:
    """Return the named template. If it is forbidden or missing, deny the pod and return None."""
    draft.budget.check()  # the search for a near name can be long
    if not is_allowed(draft, source, name, "allowedTemplates"):
        return None
    if template := draft.settings.template(name):
        for problem in template.problems:
            draft.refuse(Reason.POLICY, f"{template.origin} is invalid", problem.path, problem.message)
    else:
        known = {known for templates in draft.settings.templates for known in templates}
        draft.refuse(Reason.TEMPLATE, source, (), not_found("template", name, known))
        draft.missing_templates.append(name)
    return template
