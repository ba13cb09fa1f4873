"""Warns where an answer from files could mislead, as when a policy is not in the pods' namespace."""

from collections.abc import Collection, Iterator

from podtailor.cli.sources import Sources
from podtailor.explain.subject import opt_in_of
from podtailor.policy.catalog.catalog import NAMESPACE
from podtailor.policy.files.config import Config
from podtailor.policy.flyte import OPT_IN_LABEL
from podtailor.policy.problems import listing
from podtailor.policy.spec.models import ClusterPolicySpec


def config_warnings(config: Config, sources: Sources, namespaces: Collection[str]) -> Iterator[str]:
    """Yield warnings about flags and files that will not apply to pods in these namespaces."""
    if sources.namespace and sources.namespace not in namespaces:
        yield f"-n {sources.namespace} moves no pod: they name their own namespace, {listing(namespaces, 3)}"
    default = sources.namespace or "default"
    if default not in (*namespaces, config.catalog.shared_namespace):
        for document in config.documents:
            if document.namespace(default) and not document.namespace(""):
                yield (
                    f"{document.locate()}: this {document.kind} names no namespace, so it is in {default}, "
                    f"and the pods are in {listing(namespaces, 3)}; choose with -n"
                )
    yield from selector_warnings(config, sources, namespaces)


def opt_in_warnings(config: Config, namespace: str) -> Iterator[str]:
    """Yield a warning if this Namespace is in the configuration, and podtailor doesn't tailor its pods."""
    for found in (document.value for document in config.documents if document.kind == NAMESPACE):
        if found["metadata"]["name"] == namespace and (opt_in := opt_in_of(found)) != "true":
            state = "is only audited" if opt_in else "has not opted in"
            yield (
                f"the namespace {namespace} {state}, so none of this is applied to its pods; "
                f"that takes the label {OPT_IN_LABEL}=true"
            )


def selector_warnings(config: Config, sources: Sources, namespaces: Collection[str]) -> Iterator[str]:
    """Yield warnings that policies may be missed, because the cluster or a namespace's labels are unread."""
    if (sources.kubeconfig or sources.context) and not sources.live:
        yield "without --live the cluster is not read, whatever --kubeconfig and --context say"
    if unknown := [namespace for namespace in namespaces if not config.catalog.knows_namespace(namespace)]:
        for policy in config.catalog.policies():
            selector = policy.spec.namespace_selector if isinstance(policy.spec, ClusterPolicySpec) else ()
            if any(requirement.key != "kubernetes.io/metadata.name" for requirement in selector):
                yield (
                    f"{policy.kind}/{policy.name} selects namespaces by label, and the labels of "
                    f"{listing(unknown, 3)} are unknown; give the Namespace in --config, or use --live"
                )
