"""Checks that nodes carry the label by which Flyte places a task whose decorator names an accelerator."""

from collections.abc import Iterator

from podtailor.cli.doctor.cluster import Cluster
from podtailor.cli.doctor.findings import Finding, ok, unknown, warning
from podtailor.cli.doctor.flyte.config import FlyteConfig
from podtailor.policy.devices.vendors import MODEL_LABELS, NVIDIA

_SETTING = "plugins.k8s.gpu-device-node-label"
_FLYTE_2_SETTING = "plugins.k8s.accelerator-device-classes.nvidia_gpu.device-node-label"  # outranks the other
_DEFAULT = "k8s.amazonaws.com/accelerator"


def check_gpu_label(cluster: Cluster, config: FlyteConfig) -> Iterator[Finding]:
    setting = _FLYTE_2_SETTING if config.settings.get(_FLYTE_2_SETTING) else _SETTING
    label = str(config.settings.get(setting) or _DEFAULT)
    on_nodes = {key for node in cluster.nodes for key in node.labels}
    # A pool may have scaled to zero. The accelerators then say which labels its nodes will have.
    expected = _labels_of_accelerators(cluster)
    others = (on_nodes & MODEL_LABELS) or (expected & MODEL_LABELS)
    if label in on_nodes:
        yield ok(f"Nodes have the label {label}, by which {config} picks a GPU model.")
    elif label not in expected and (others or any(NVIDIA in node.resources for node in cluster.nodes)):
        yield warning(
            f"No node has the label {label}, by which {config} picks a GPU model. "
            "A task whose decorator names an accelerator stays Pending.",
            f"Set Flyte's {setting} to {min(others, default='the label that names the GPU model')}.",
        )
    else:
        yield unknown(f"No node has a GPU now, so the GPU label of {config}, {label}, was not checked.")


def _labels_of_accelerators(cluster: Cluster) -> set[str]:
    accelerators = (each for scope in cluster.scopes for each in scope.settings.accelerators.values())
    return {key for each in accelerators if each.spec.placement for key in each.spec.placement.keys}
