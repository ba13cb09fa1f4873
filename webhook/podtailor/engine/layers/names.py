"""Checks a template's or accelerator's name against the allow-lists, and words the "not found" error."""

from collections.abc import Collection

from podtailor.engine.draft import Draft
from podtailor.kube.names import quote
from podtailor.policy.globs import matches_any
from podtailor.policy.problems import Reason, listing, nearest


def is_allowed(draft: Draft, source: str, name: str, field: str) -> bool:
    """Return whether the guardrail `field` of every policy allows the name. If not, deny the pod."""
    for origin, rails in draft.settings.guardrails:
        globs = rails.allowed_templates if field == "allowedTemplates" else rails.allowed_accelerators
        if globs is not None and not matches_any(name, globs):
            message = f"{quote(name)} is not allowed; guardrails.{field} of {origin} allows: {listing(globs)}"
            draft.refuse(Reason.GUARDRAIL, source, (), message)
            return False
    return True


def not_found(what: str, name: str, known: Collection[str]) -> str:
    guess = nearest(name, known)
    hint = f" (did you mean {guess}?)" if guess else ""
    return f"there is no {what} {quote(name)}{hint}; this namespace has: {listing(known)}"
