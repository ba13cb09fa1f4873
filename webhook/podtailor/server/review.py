"""Reads an AdmissionReview v1 request, and writes its response."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from podtailor.kube.jobs import JOB_KINDS, is_job_kind
from podtailor.kube.tree import MAX_NESTING, Json, mapping_at, nests_too_deep
from podtailor.policy.problems import InputError

API_VERSION = "admission.k8s.io/v1"

_TAILORED_KINDS = frozenset({"Pod", *(row.kind for row in JOB_KINDS)})

# Flyte reads a status's reason rather than its code, so the two must agree.
_REASONS = {403: "Forbidden", 422: "Invalid", 429: "TooManyRequests", 500: "InternalError"}


class BadReview(InputError):
    status = 400


class Review(NamedTuple):
    uid: str
    kind: str
    operation: str
    namespace: str  # the request's, since the object may have none yet
    name: str
    object: Json  # for a DELETE, the stored object
    is_dry_run: bool

    @property
    def is_pod_or_job(self) -> bool:
        return self.kind in _TAILORED_KINDS


def read_review(body: bytes | bytearray) -> Review:
    try:
        review = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        too_deep = "depth" in error.msg or "recursion" in error.msg
        raise BadReview(_TOO_DEEP if too_deep else f"the body is not JSON: {error.msg}") from None
    if nests_too_deep(review):
        raise BadReview(_TOO_DEEP)
    return review_of(review)


_TOO_DEEP = f"the review nests more than {MAX_NESTING} levels deep"


def review_of(review: Any) -> Review:
    if not isinstance(review, dict) or review.get("kind") != "AdmissionReview":
        raise BadReview("the body must be a JSON object of kind AdmissionReview")
    if review.get("apiVersion") != API_VERSION:
        raise BadReview(f"apiVersion must be {API_VERSION}")
    request = _object(review, "request", "")
    uid, operation = _text(request, "uid", "request."), _text(request, "operation", "request.")
    group_and_kind = _object(request, "kind", "request.")
    kind = _text(group_and_kind, "kind", "request.kind.")
    group = group_and_kind.get("group") or ""
    if request.get("subResource") or not (group in ("", "podtailor.io") or is_job_kind(group, kind)):
        kind = f"{group}/{kind}"  # so that it can't match a kind of the same name that podtailor handles
    if operation == "CREATE":
        obj = _object(request, "object", "request.")
    else:
        obj = mapping_at(request, ("oldObject" if operation == "DELETE" else "object",))
    metadata = mapping_at(obj, ("metadata",))
    return Review(
        uid,
        kind,
        operation,
        str(request.get("namespace") or metadata.get("namespace") or ""),
        str(request.get("name") or metadata.get("name") or metadata.get("generateName") or ""),
        obj,
        request.get("dryRun") is True,
    )


def _object(holder: Json, name: str, parents: str) -> Json:
    if not isinstance(value := holder.get(name), dict):
        raise BadReview(f"{parents}{name} must be an object")
    return value


def _text(holder: Json, name: str, parents: str) -> str:
    if not isinstance(value := holder.get(name), str) or not value:
        raise BadReview(f"{parents}{name} must be a string that is not empty")
    return value


def allowing(uid: str, patch: Sequence[Json] = (), warnings: Sequence[str] = ()) -> bytes:
    response: Json = {"allowed": True}
    if patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = b64encode(orjson.dumps(patch)).decode()
    if warnings:
        response["warnings"] = warnings
    return _answer(uid, response)


def refusing(uid: str, code: int, message: str, details: Json | None = None) -> bytes:
    status = {"status": "Failure", "code": code, "reason": _REASONS[code], "message": message}
    return _answer(uid, {"allowed": False, "status": status | ({"details": details} if details else {})})


def _answer(uid: str, response: Json) -> bytes:
    response["uid"] = uid
    return orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response})
