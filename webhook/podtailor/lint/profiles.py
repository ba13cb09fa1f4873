"""Warns of TaskProfiles that are valid, but that no pod will use as they are written."""

from collections.abc import Iterator, Sequence

from podtailor.kube.names import label_value_fault
from podtailor.lint.finding import LintFinding
from podtailor.lint.fragments import unit_warnings
from podtailor.policy.files.config import Document
from podtailor.policy.problems import Problem
from podtailor.policy.spec.profile import Asked, Profile, ProfileKey, read_profile


def profile_findings(documents: Sequence[Document], namespace: str, is_unused: bool) -> Iterator[LintFinding]:
    """`is_unused` says that there are policies, and that none of them has `sizeFromHistory`."""
    if documents and is_unused:
        message = "no rule has `sizeFromHistory`, so no TaskProfile has any effect"
        yield LintFinding(documents[0], Problem((), message))
    first_of: dict[tuple[str, ProfileKey], str] = {}
    for document in sorted(documents, key=lambda each: each.value["metadata"]["name"]):
        profile = read_profile(document.value)
        if profile.problems or not profile.key:
            continue
        first = first_of.setdefault((document.namespace(namespace), profile.key), profile.name)
        if first != profile.name:
            message = f"is for the same task and size as {first}, which is used in its place; remove one"
            yield LintFinding(document, Problem(("spec",), message))
        yield from (LintFinding(document, problem) for problem in _warnings(profile, profile.key))


def _warnings(profile: Profile, key: ProfileKey) -> Iterator[Problem]:
    for field, value in zip(("project", "domain", "task"), key, strict=False):
        if fault := label_value_fault(value):
            yield Problem(("spec", field), f"must equal a pod's label, but {fault}")
    if profile.runs or not (asked := Asked.from_label(key.asked)):
        return  # `podtailor recommend` wrote the sizes.
    cpu, request, limit = profile.cpu_request, profile.memory_request, profile.memory_limit
    yield from unit_warnings(("spec", "requests"), {"cpu": cpu, "memory": request})
    if 0 < asked.memory_bytes < 2**20:
        yield Problem(("spec", "asked", "memory"), f"means {asked.memory_bytes} bytes; write it in Mi or Gi")
    if not (cpu or request or limit):
        yield Problem(("spec",), "has no requests and no limits, so it changes nothing")
    if cpu and 0 < asked.millicores < cpu.milli:
        yield Problem(("spec", "requests", "cpu"), "is above asked.cpu, and only memory is ever raised")
    if limit and limit.milli < asked.memory_bytes * 1000:
        yield Problem(("spec", "limits", "memory"), "is below asked.memory, and a limit is never lowered")
    if (
        request
        and asked.memory_bytes
        and request.milli > max(asked.memory_bytes * 1000, limit.milli if limit else 0)
    ):
        message = "is above the limit, so it is cut to the limit; raise limits.memory too"
        yield Problem(("spec", "requests", "memory"), message)
