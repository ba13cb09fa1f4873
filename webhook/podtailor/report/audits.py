"""Reads the "would deny" results of audits from their text, which is all that a pod's record keeps."""

import re
from collections.abc import Iterable

from podtailor.engine.audit import EVERYTHING

NO_POLICY = ""  # The pod would be denied under any policy, as for a mistake in its annotations.

_POLICY = r"(?:Cluster)?TailorPolicy/[\w.-]+@\w+"
_WOULD_DENY = re.compile(rf"(?:role .*?: )?audit: (?:with ({_POLICY}), )?would deny: (.*)", re.DOTALL)
_NAMED_POLICY = re.compile(_POLICY)


def denials_in(lines: Iterable[str], audited: str = EVERYTHING) -> dict[str, str]:
    """Return each policy that these lines say would deny the pod, with the first message for it.

    `audited` is the policy in Audit mode that the lines come from, if that is known. Otherwise, as in an
    audited namespace, a denial counts against the first policy that it names.
    """
    denials: dict[str, str] = {}
    for found in filter(None, map(_WOULD_DENY.match, lines)):
        named = _NAMED_POLICY.search(found[2])
        policy = audited if audited != EVERYTHING else found[1] or (named[0] if named else NO_POLICY)
        denials.setdefault(policy, found[2])
    return denials
