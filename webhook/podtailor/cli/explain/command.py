"""`podtailor explain`: shows why a pod or job is as it is, and where it could run."""

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from pathlib import Path

import click

from podtailor.cli.console import warn, write_json
from podtailor.cli.explain.text import print_explanation
from podtailor.cli.inputs import open_source, read_subjects
from podtailor.cli.offline_warnings import config_warnings
from podtailor.cli.options import attempt_option, output_option, source_options
from podtailor.cli.page import Page
from podtailor.cli.sources import Sources
from podtailor.explain.cluster_view import ClusterView
from podtailor.explain.explanation import Explanation, explain_stored, explain_trial
from podtailor.explain.record.provenance import Provenance
from podtailor.explain.record.rewind import as_created
from podtailor.explain.subject import NOT_SENT, Subject
from podtailor.explain.trial import run_trial
from podtailor.kube.jobs import JOB_KINDS
from podtailor.kube.names import subdomain_fault
from podtailor.kube.node_fit import node_problems
from podtailor.kube.tree import show_field
from podtailor.policy.files.config import SUFFIXES, Config, Document, Source
from podtailor.policy.problems import InputError, Problem, raise_if_any

EXAMPLES = """\b
Examples:
  # What these policies do to a pod, and which layer decides each field
  podtailor explain pod.yaml --config policies/
\b
  # What was done to a running pod; if it is Pending, why
  podtailor explain pod/f3a9c1-n0-0 -n vision-production
\b
  # Find that name by its run, on Flyte 1 and on Flyte 2
  kubectl get pods -n vision-production -l execution-id=f3a9c1
  kubectl get pods -n flyte -l flyte.org/run=f3a9c1
\b
  # What its third attempt would get
  podtailor explain pod/f3a9c1-n0-0 -n vision-production --attempt 3
\b
  # Which of the cluster's nodes could hold a pod
  kubectl get nodes -o yaml > nodes.yaml
  podtailor explain pod.yaml --config policies/ --config nodes.yaml
"""

_STORED_KINDS = {
    **dict.fromkeys(("pod", "pods", "po"), "Pod"),
    **{name: row.kind for row in JOB_KINDS for name in (row.kind.lower(), row.plural)},
}


@click.command(epilog=EXAMPLES)
@click.argument("target", metavar="FILE|-|KIND/NAME", type=click.Path(allow_dash=True))
@output_option("json")
@attempt_option
@source_options()
def explain(target: str, output: str, attempt: int | None, sources: Sources) -> None:
    """Show which layer decided each field of a pod or job, and which nodes could hold it.

    A file goes through the same engine as in the server. For pod/NAME, rayjob/NAME and so on, this shows
    what was recorded at admission, and whether the policies have changed since; -n then defaults to the
    context's namespace.

    Exit status: 0 explained, 1 it would be refused, 2 unusable input.
    """
    word, slash, name = target.partition("/")
    kind = _STORED_KINDS.get(word.lower().partition(".")[0])  # kubectl prints rayjob.ray.io/NAME
    if kind and slash and not Path(target).is_file() and not target.endswith(SUFFIXES):
        explanations = list(_explain_stored(kind, name, attempt, sources))
    else:
        explanations = list(_explain_subjects(_read(target, sources.namespace), attempt, sources))
    for number, explanation in enumerate(explanations):
        if output == "json":
            write_json(explanation, _as_json)
            continue
        if number:
            Page().blank()
        print_explanation(explanation)
    if any(each.admission and each.admission.problems for each in explanations):
        raise SystemExit(1)


def _as_json(value: object) -> object:
    """Convert a value for `write_json`. Paths, layers and origins become text."""
    if isinstance(value, Provenance):
        return vars(value) | {"path": show_field(value.path)}
    return vars(value) if is_dataclass(value) else str(value)


def _read(file: str, namespace: str | None) -> list[Subject]:
    if file != "-" and not Path(file).exists() and not file.endswith(SUFFIXES) and not subdomain_fault(file):
        raise InputError(f"{file}: no such file; for a pod in the cluster, write pod/{file}")
    return read_subjects(open_source(file), namespace)


def _explain_subjects(
    subjects: list[Subject], attempt: int | None, sources: Sources
) -> Iterator[Explanation]:
    namespaces = {subject.namespace for subject in subjects}
    config = _with_sound_nodes(sources.load(only=min(namespaces) if len(namespaces) == 1 else None))
    for warning in config_warnings(config, sources, namespaces):
        warn(warning)
    for subject in subjects:
        if not subject.is_sent_to_webhook:
            warn(f"{subject}: {NOT_SENT}")
        trial = run_trial(subject, config.catalog, attempt=attempt, whole_ledger=True)
        yield explain_trial(trial, config, _cluster(sources, subject.namespace) if sources.live else None)


def _explain_stored(kind: str, name: str, attempt: int | None, sources: Sources) -> Iterator[Explanation]:
    if fault := subdomain_fault(name):
        raise InputError(f"{kind.lower()}/NAME: {fault}")
    cluster = _cluster(sources, sources.cluster_namespace())
    shared_namespace = sources.shared_namespace or sources.chart.shared_namespace
    config = _with_sound_nodes(sources.load_files(shared_namespace, cluster.namespace))
    stored = cluster.get(kind, name)
    if attempt is None:
        yield explain_stored(stored, config, cluster)
    else:  # The record covers only the stored attempt, so ask the engine, under today's policies.
        subject = Subject(as_created(stored), cluster.namespace, Document(stored, Source(name, b"")))
        yield from _explain_subjects(
            [subject], attempt, replace(sources, live=True, namespace=cluster.namespace)
        )


def _cluster(sources: Sources, namespace: str) -> ClusterView:
    from podtailor.cluster.pod_context import PodContext  # Imported late, for a fast offline start.

    return PodContext(sources.connect(), namespace)


def _with_sound_nodes(config: Config) -> Config:
    nodes = (document for document in config.documents if document.kind == "Node")
    raise_if_any(node.error(Problem(*fault)) for node in nodes for fault in node_problems(node.value))
    return config
