"""Runs each of the `flyte` check's parts on each Flyte installation."""

from collections.abc import Iterator

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, unknown, until_unreadable
from podtailor.cli.doctor.flyte.config import read_flyte_configs
from podtailor.cli.doctor.flyte.defaults import compare_defaults
from podtailor.cli.doctor.flyte.gpu_label import check_gpu_label
from podtailor.cli.doctor.flyte.outages import check_outage_settings, check_without_config


def flyte(cluster: Cluster) -> Iterator[Finding]:
    configs = read_flyte_configs(cluster)
    if not configs:
        yield unknown("Found no ConfigMap of Flyte's, so its settings were not checked.")
        yield from check_without_config(cluster)
    for config in configs:
        for part in (check_outage_settings, compare_defaults, check_gpu_label):
            try:
                yield from until_unreadable(part(cluster, config))
            except (ValueError, TypeError, OverflowError) as error:
                yield unknown(f"A setting of {config} makes no sense: {error}")
