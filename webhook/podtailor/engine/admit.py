"""The engine's one entry point. The server and every command call `admit`."""

from podtailor.engine.budget import UNLIMITED, Budget
from podtailor.engine.decision import Decision, Outcome
from podtailor.engine.jobs.admit import admit_job
from podtailor.engine.pods import admit_pod
from podtailor.engine.request import Request
from podtailor.engine.wording import as_warnings
from podtailor.kube.jobs import is_job
from podtailor.kube.pod_sets import PLAIN, Role, role_of_pod
from podtailor.kube.tree import Json
from podtailor.policy.annotations.keys import APPLIED
from podtailor.policy.catalog.forgery import forged_scope
from podtailor.policy.catalog.settings import Settings


def admit(
    manifest: Json,
    settings: Settings,
    *,
    audit: bool = False,
    whole_ledger: bool = False,
    budget: Budget = UNLIMITED,
) -> Decision:
    """Return the decision on a pod or a job. The manifest itself is never changed.

    With `audit`, allow it as it is, and report what would have been done. With `whole_ledger`,
    `Decision.fields` also lists the resources that no layer sets.
    Raises MalformedPod, and BudgetSpent once the work has used up `budget`.
    """
    whole_ledger = whole_ledger and not audit
    forgery = forged_scope(manifest, settings)
    if manifest.get("kind") == "Pod" or not is_job(manifest):
        request = Request(manifest, settings, whole_ledger, _role(manifest, audit), budget=budget)
        return admit_pod(request, audit, forgery)
    if not forgery:
        return admit_job(Request(manifest, settings, whole_ledger, budget=budget), audit)
    if audit:
        return Decision(Outcome.ALLOWED, manifest, warnings=as_warnings([f"audit: would deny: {forgery}"]))
    return Decision.refusal(manifest, [forgery])


def _role(pod: Json, audit: bool) -> Role:
    try:
        metadata = pod.get("metadata") or {}
        # An audited job's pods have its record but no role label. Forging that is harmless in an audit.
        return role_of_pod(metadata, is_audited=audit and APPLIED in (metadata.get("annotations") or ()))
    except (TypeError, AttributeError):
        return PLAIN  # `admit_pod` then reports the malformed field
