"""Reads pods and jobs from a file or standard input: as documents, in a list, or in an AdmissionReview."""

import gc
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import orjson

from podtailor.cli.console import progress
from podtailor.engine.jobs.reading import read_job
from podtailor.engine.pods import shape_problems
from podtailor.explain.subject import Subject, is_only_checked
from podtailor.kube.jobs import JOB_KINDS, is_job
from podtailor.kube.names import quote
from podtailor.kube.tree import Json
from podtailor.policy.catalog.catalog import KINDS
from podtailor.policy.files.config import Document, Source
from podtailor.policy.fragments.schema_reader import Dialect, conform
from podtailor.policy.problems import MAX_PROBLEMS, InputError, Invalid, Problem, listing


def open_source(file: str | Path) -> Source:
    """Read a file, or standard input if the name is `-`."""
    return Source("<stdin>", sys.stdin.buffer.read()) if file == "-" else Source.read(Path(file))


def read_subjects(
    source: Source, namespace: str | None = None, shows_progress: bool = False
) -> list[Subject]:
    """Return the pods and jobs in a file. Raises InputError if there is none, or with each error's line.

    An object that names no namespace is put in `namespace`, or else in `default`.
    """
    # A cluster's pods parse into millions of objects, which the garbage collector would walk many times.
    gc.disable()
    try:
        with progress(shows_progress) as bar:
            reading = bar.add_task("Reading", total=len(source.data))
            documents = source.documents(lambda size: bar.advance(reading, size))
            bar.remove_task(reading)
            tracked = bar.track(documents, description="Checking") if shows_progress else documents
            return _subjects(source.name, tracked, namespace or "default")
    finally:
        gc.freeze()
        gc.enable()


def unshared(manifest: Json) -> Json:
    """Return a deep copy in which fields that were YAML aliases are separate, as from an API server."""
    copy: Json = orjson.loads(orjson.dumps(manifest))
    return copy


def manifest_problems(manifest: Json) -> Sequence[Problem]:
    """Return the fields of the wrong type in a pod, or in a job's metadata and templates."""
    if not is_job(manifest):
        return shape_problems(manifest)
    try:
        conform(manifest.get("metadata") or {}, "ObjectMeta", Dialect.POD)
    except Invalid as invalid:
        return [problem.under("metadata") for problem in invalid.problems]
    pods = () if is_only_checked(manifest) else read_job(manifest).pods
    return [problem.under(*pod_set.template_path) for pod_set, pod in pods for problem in shape_problems(pod)]


def _subjects(name: str, documents: Iterable[Document], namespace: str) -> list[Subject]:
    subjects: list[Subject] = []
    errors: list[str] = []
    for document in documents:
        try:
            subjects.append(_subject_of(document, namespace))
        except Invalid as invalid:
            errors += map(document.report, invalid.problems)
        if len(errors) >= MAX_PROBLEMS:
            break
    if errors or not subjects:
        raise InputError("\n".join(errors) or f"{name}: holds no pod")
    return subjects


def _subject_of(document: Document, namespace: str) -> Subject:
    if document.kind == "AdmissionReview":
        return _under_review(document, namespace)
    if problems := list(_kind_problems(document)) or manifest_problems(document.value):
        raise Invalid(problems)
    own = (document.value.get("metadata") or {}).get("namespace")
    return Subject(unshared(document.value), own or namespace, document)


def _under_review(review: Document, namespace: str) -> Subject:
    request, where = review.value.get("request"), ("request", "object")
    if not isinstance(request, dict) or not isinstance(request.get("object"), dict):
        raise Invalid([Problem(where, "must be the pod under review")])
    if (operation := request.get("operation", "CREATE")) != "CREATE":
        message = f"is {quote(operation)}, and podtailor sees only CREATE"
        raise Invalid([Problem(("request", "operation"), message)])
    inner = replace(
        review, value={"apiVersion": "v1", "kind": "Pod"} | request["object"], path=(*review.path, *where)
    )
    try:
        found = _subject_of(inner, namespace)
    except Invalid as invalid:
        raise Invalid(problem.under(*where) for problem in invalid.problems) from None
    # As in the server, the request's namespace counts, since the object may have none yet.
    return found._replace(namespace=str(request.get("namespace") or found.namespace))


def _kind_problems(document: Document) -> Iterator[Problem]:
    kind, groups = document.kind, {row.kind: row.group for row in JOB_KINDS}
    if not kind:
        yield Problem((), "has no `kind`; a pod starts with `apiVersion: v1` and `kind: Pod`")
    elif kind in groups and not is_job(document.value):
        yield Problem(("apiVersion",), f"must be a version of {groups[kind]}/ for a {kind}")
    elif kind in (*KINDS, "Node"):
        yield Problem(("kind",), f"is {quote(kind)}, not Pod; pass it with --config")
    elif kind not in ("Pod", *groups):
        yield Problem(("kind",), f"is {quote(kind)}, not Pod or one of {listing(groups)}")
