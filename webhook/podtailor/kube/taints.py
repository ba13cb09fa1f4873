"""Taints and tolerations."""

from podtailor.kube.selectors import as_integer
from podtailor.kube.tree import Json

TOLERATIONS_PATH = ("spec", "tolerations")


def tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("effect") in (None, "", taint["effect"])
        and toleration.get("key") in (None, "", taint["key"])
        and _accepts(toleration.get("operator"), toleration.get("value") or "", taint.get("value") or "")
    )


def _accepts(operator: str | None, own: str, tainted: str) -> bool:
    """Return whether a toleration's operator and value accept a taint's value."""
    if operator not in ("Lt", "Gt"):
        return operator == "Exists" or own == tainted
    bound, number = as_integer(own), as_integer(tainted)
    # Unlike a node selector, a toleration reads no number that has a plus or a leading zero.
    if bound is None or number is None or (str(bound), str(number)) != (own, tainted):
        return False
    return number < bound if operator == "Lt" else number > bound
