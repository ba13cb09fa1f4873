"""Compares the size that Flyte gives a task by default with the policies' `platformDefaults`."""

from collections.abc import Iterator

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, ok, unknown, warning
from podtailor.cli.doctor.flyte.config import FlyteConfig
from podtailor.kube.quantity import parse_quantity
from podtailor.policy.catalog.objects import NAMESPACE_POLICY
from podtailor.policy.catalog.settings import Settings
from podtailor.policy.problems import listing

# By Flyte's version: each resource's setting, and its value where the setting is missing.
_SETTINGS = {
    1: {
        "cpu": ("task_resources.defaults.cpu", "2"),
        "memory": ("task_resources.defaults.memory", "200Mi"),
        "ephemeral-storage": ("task_resources.defaults.ephemeralstorage", "0"),
    },
    2: {"cpu": ("plugins.k8s.default-cpus", "1"), "memory": ("plugins.k8s.default-memory", "1Gi")},
}


def compare_defaults(cluster: Cluster, config: FlyteConfig) -> Iterator[Finding]:
    # Flyte 1's defaults are FlyteAdmin's, which may run in another cluster. flyte-binary has `flyte`.
    if config.version == 1 and not config.settings.keys() & {"task_resources", "flyte"}:
        yield unknown(f"{config} has no FlyteAdmin here, so its default size is not known.")
        return
    written = {
        name: str(config.settings.get(*setting)) for name, setting in _SETTINGS[config.version].items()
    }
    theirs = {name: text for name, text in written.items() if parse_quantity(text).milli}
    size = ", ".join(f"{name}: {text}" for name, text in theirs.items())
    namespaces = cluster.opted_in or [config.namespace]
    if differing := [name for name in namespaces if _differs(cluster.catalog.settings(name), theirs)]:
        yield warning(
            f"{config} gives a task {{{size}}} by default, which is not platformDefaults in "
            f"{listing(differing, 3)}. So that size counts as the author's choice, and templates lose to it.",
            f"Set the value policy.platformDefaults to {{{size}}}, and `helm upgrade`.",
        )
    else:
        yield ok(f"platformDefaults has the default size of {config}.")


def _differs(settings: Settings, theirs: dict[str, str]) -> bool:
    if any(each.kind == NAMESPACE_POLICY and each.spec.platform_defaults for each in settings.policies):
        return False  # The project has defaults of its own, which Flyte keeps in its database.
    ours = settings.platform_defaults
    return any(
        name not in ours or ours[name].milli != parse_quantity(text).milli for name, text in theirs.items()
    )
