"""Builds what a case starts from: its pod or job, and the settings of its namespace."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from podtailor.cli.inputs import manifest_problems, open_source, read_subjects, unshared
from podtailor.cli.test.configuration import CaseConfiguration
from podtailor.cli.test.format import Case, read_case
from podtailor.explain.subject import with_each_pod
from podtailor.kube.jobs import is_job
from podtailor.kube.names import quote
from podtailor.kube.tree import Json
from podtailor.policy import flyte
from podtailor.policy.attempts import with_attempt
from podtailor.policy.catalog.catalog import KINDS
from podtailor.policy.catalog.objects import API_VERSION, CLUSTER_POLICY, NAMESPACE_POLICY
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.files.config import Document
from podtailor.policy.problems import InputError, Invalid, Problem, suggest

OWN_POLICY = "test-case"

_TASK_POD: Json = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {
        "name": "run1-n0-0",
        "labels": {"execution-id": "run1", "node-id": "n0", "task-name": "flows-train"},
        "annotations": {flyte.PRIMARY_CONTAINER: "job"},
    },
    "spec": {
        "restartPolicy": "Never",
        "containers": [
            {
                "name": "job",
                "image": "registry.example/train:1",
                "args": ["pyflyte-execute", "--inputs", "s3://bucket/in.pb"],
            }
        ],
    },
}


class Prepared(NamedTuple):
    case: Case
    pod: Json
    settings: Settings


def prepare(
    document: Document, configuration: CaseConfiguration | None = None, namespace: str | None = None
) -> Prepared:
    """Build a case's pod, and the settings that apply to it. Raises InputError."""
    try:
        case = read_case(document.value)
        pod = build_pod(case, Path(document.source.name).parent)
    except Invalid as invalid:
        raise InputError("\n".join(map(document.report, invalid.problems))) from None
    namespace = case.namespace_name or pod["metadata"].get("namespace") or namespace or "default"
    catalog = (configuration or CaseConfiguration()).catalog(namespace, list(_own_objects(case, document)))
    return Prepared(case, pod, catalog.settings_for(namespace, pod))


def _own_objects(case: Case, document: Document) -> Iterator[Document]:
    for key, kind, spec in (
        ("cluster", CLUSTER_POLICY, case.cluster),
        ("namespace", NAMESPACE_POLICY, case.namespace),
    ):
        if spec is not None:
            policy = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": OWN_POLICY}, "spec": spec}
            yield replace(document, value=policy, path=(*document.path, key))
    for index, obj in enumerate(case.objects):
        inner = replace(document, value=obj, path=(*document.path, "objects", index))
        if inner.kind not in KINDS:
            raise inner.error(
                Problem(("kind",), f"{quote(inner.kind)} is not read; {suggest(inner.kind, KINDS)}")
            )
        yield inner


def build_pod(case: Case, folder: Path) -> Json:
    """Build the case's pod or job. `folder` holds the test file. Raises Invalid."""
    manifest = unshared(_base_pod(case, folder))
    if not is_job(manifest):
        manifest = _edited(manifest, case, case.metadata)
    else:
        if any(
            (case.ask, case.annotations, case.spec, case.container, case.before, case.attempt, case.labels)
        ):
            try:
                manifest = with_each_pod(manifest, lambda pod: _edited(unshared(pod), case, {}))
            except Invalid:
                raise
            except InputError as error:
                raise Invalid([Problem(("pod",), str(error))]) from None
        metadata = manifest.get("metadata") or {}
        labels = _changed(metadata.get("labels") or {}, case.labels)
        manifest["metadata"] = metadata | {"labels": labels} | case.metadata
        _require_sound(manifest)
    return unshared(manifest)


def _edited(pod: Json, case: Case, own_metadata: Json) -> Json:
    """Apply the case's changes to a pod, or to a job's template, and return it."""
    metadata = pod["metadata"] = pod.get("metadata") or {}
    annotations = metadata.get("annotations") or {}
    if case.container:
        if not (primary := flyte.find_primary(pod)):
            raise Invalid([Problem(("container",), "changes the primary container, and the pod has none")])
        primary |= case.container
        if flyte.PRIMARY_CONTAINER in annotations:
            annotations[flyte.PRIMARY_CONTAINER] = primary["name"]
    asked = {flyte.PREFIX + key.removeprefix(flyte.PREFIX): value for key, value in case.ask.items()}
    metadata["annotations"] = _changed(annotations, asked | case.annotations)
    metadata["labels"] = _changed(metadata.get("labels") or {}, case.labels)
    metadata |= own_metadata
    pod["spec"] |= case.spec
    if case.before and isinstance(pod["spec"]["containers"], list):
        pod["spec"]["containers"] = [*case.before, *pod["spec"]["containers"]]
    _require_sound(pod)
    return with_attempt(pod, case.attempt) if case.attempt else pod


def _require_sound(manifest: Json) -> None:
    if problems := manifest_problems(manifest):
        raise Invalid(Problem((), f"in the case's pod, {problem}") for problem in problems)


def _base_pod(case: Case, folder: Path) -> Json:
    if case.pod is None:
        return _TASK_POD
    if isinstance(case.pod, dict):
        if problems := manifest_problems(case.pod):
            raise Invalid(problem.under("pod") for problem in problems)
        return case.pod
    if not isinstance(case.pod, str):
        raise Invalid([Problem(("pod",), "must be a pod or a job, or the name of its file")])
    try:
        first, *others = read_subjects(open_source(folder / case.pod))
    except InputError as error:
        raise Invalid(Problem(("pod",), line) for line in str(error).split("\n")) from None
    if others:
        raise Invalid([Problem(("pod",), f"{case.pod} holds {len(others) + 1} pods, and a case takes one")])
    if first.namespace == "default":
        return first.object
    # An AdmissionReview names the namespace outside its pod.
    return first.object | {"metadata": (first.object.get("metadata") or {}) | {"namespace": first.namespace}}


def _changed(own: Json, changes: Mapping[str, str | None]) -> Json:
    return {key: value for key, value in {**own, **changes}.items() if value is not None}
