"""Each preset, behind the real API server, sends pods to nodes labelled and tainted as its platform does."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from podtailor.kube.placement import TERMS_PATH
from podtailor.kube.tree import dig
from tests.support.api import ApiError
from tests.support.objects import make_namespace, node, plain_pod, wait_until_bound, wait_until_unschedulable
from tests.support.server import Server

ROOT = Path(__file__).parents[2]
PRESETS = ROOT / "charts" / "podtailor" / "presets"
GPU = "nvidia.com/gpu"


def taint(key, value):
    return {"key": key, "value": value, "effect": "NoSchedule"}


def machines(label, values, taints, resource=GPU):
    """One node for each accelerator, named after it."""
    return {
        name: {"labels": {label: value}, "taints": taints, "allocatable": {resource: "8"}}
        for name, value in values.items()
    }


def device_node(resource):
    return {"taints": [taint(GPU, "present")], "allocatable": {resource: "7"}}


MIG_PROFILES = ["1g.5gb", "2g.10gb", "3g.20gb", "7g.40gb", "1g.10gb", "2g.20gb", "3g.40gb", "7g.80gb"]
GPU_NODES = {
    "gke": machines(
        "cloud.google.com/gke-accelerator",
        {
            "t4": "nvidia-tesla-t4",
            "l4": "nvidia-l4",
            "a100": "nvidia-tesla-a100",
            "a100-80gb": "nvidia-a100-80gb",
            "h100": "nvidia-h100-80gb",
            "h100-mega": "nvidia-h100-mega-80gb",
            "h200": "nvidia-h200-141gb",
            "b200": "nvidia-b200",
        },
        [taint(GPU, "present")],
    ),
    "eks-karpenter": machines(
        "karpenter.k8s.aws/instance-gpu-name",
        {name: name for name in ["t4", "l4", "a10g", "l40s", "a100", "h100", "h200", "b200"]},
        [taint(GPU, "true")],
    ),
    "aks": machines(
        "karpenter.azure.com/sku-gpu-name",
        {name.lower(): name for name in ["T4", "V100", "A10", "A100", "H100", "H200"]},
        [taint("sku", "gpu")],
    ),
    "nvidia-gfd": {
        **machines(
            "nvidia.com/gpu.product",
            {
                "t4": "Tesla-T4",
                "t4-shared": "Tesla-T4-SHARED",
                "l4": "NVIDIA-L4",
                "a100": "NVIDIA-A100-SXM4-40GB",
                "a100-80gb": "NVIDIA-A100-SXM4-80GB",
                "h100": "NVIDIA-H100-80GB-HBM3",
                **{f"h100-mig-{each}": f"NVIDIA-H100-80GB-HBM3-MIG-{each}" for each in MIG_PROFILES[4:7]},
            },
            [taint(GPU, "present")],
        ),
        **{f"mig-{each}": device_node(f"nvidia.com/mig-{each}") for each in MIG_PROFILES},
        "shared": device_node("nvidia.com/gpu.shared"),
    },
}

GKE_SPOT, AKS_SPOT = "cloud.google.com/gke-spot", "kubernetes.azure.com/scalesetpriority"
CAPACITY = "karpenter.sh/capacity-type"
SPOT_AND_ON_DEMAND = {
    "gke": ({"labels": {GKE_SPOT: "true"}, "taints": [taint(GKE_SPOT, "true")]}, {}),
    "eks-karpenter": ({"labels": {CAPACITY: "spot"}}, {"labels": {CAPACITY: "on-demand"}}),
    "aks": ({"labels": {AKS_SPOT: "spot"}, "taints": [taint(AKS_SPOT, "spot")]}, {}),
}


@contextmanager
def serving(api, *presets):
    namespace = make_namespace(api)
    with Server([PRESETS / f"{name}.yaml" for name in presets]) as server, server.registered(api, namespace):
        try:
            yield lambda pod: api.create(pod, namespace)
        finally:
            api.delete("Pod", None, namespace)


def asking(accelerator, **annotations):
    annotations["accelerator"] = accelerator
    return plain_pod(annotations={f"podtailor.io/{key}": value for key, value in annotations.items()})


def test_every_preset_and_accelerator_is_tested_and_documented():
    page = (ROOT / "docs/reference/presets.md").read_text()
    assert {path.stem for path in PRESETS.iterdir()} == set(GPU_NODES)
    for preset, nodes in GPU_NODES.items():
        accelerators = yaml.safe_load((PRESETS / f"{preset}.yaml").read_text())["spec"]["accelerators"]
        assert set(accelerators) == set(nodes)
        assert [name for name in accelerators if f"`{name}`" not in page] == []


@pytest.mark.parametrize("preset", GPU_NODES)
def test_each_accelerator_lands_on_its_own_node(api, preset):
    with serving(api, preset) as create, ExitStack() as nodes:
        for name, settings in GPU_NODES[preset].items():
            nodes.enter_context(node(api, name, **settings))
        pods = {name: create(asking(name)) for name in GPU_NODES[preset]}
        assert {name: wait_until_bound(api, pod) for name, pod in pods.items()} == {
            name: name for name in pods
        }


def test_a_whole_card_on_gke_keeps_off_partitioned_and_shared_nodes(api):
    whole = GPU_NODES["gke"]["a100"]

    def divided(label, value):
        return whole | {"labels": whole["labels"] | {f"cloud.google.com/{label}": value}}

    with (
        serving(api, "gke") as create,
        node(api, "partitioned", **divided("gke-gpu-partition-size", "1g.5gb")),
        node(api, "shared", **divided("gke-gpu-sharing-strategy", "time-sharing")),
    ):
        by_label = plain_pod(nodeSelector=whole["labels"], resources={"limits": {GPU: "1"}})
        assert wait_until_bound(api, create(by_label)) in ("partitioned", "shared")
        assert "didn't match Pod's node affinity" in wait_until_unschedulable(api, create(asking("a100")))
        with node(api, "whole", **whole):
            assert wait_until_bound(api, create(asking("a100"))) == "whole"


def test_an_a10_on_aks_keeps_off_the_sizes_with_a_part_of_a_card(api):
    def size(name):
        a10 = GPU_NODES["aks"]["a10"]
        return a10 | {"labels": a10["labels"] | {"node.kubernetes.io/instance-type": name}}

    with serving(api, "aks") as create, node(api, "sixth", **size("Standard_NV6ads_A10_v5")):
        listed = create(asking("t4,a10,a100"))
        assert len(dig(listed, TERMS_PATH)) == 1
        for pod in (listed, create(asking("a10"))):
            assert "didn't match Pod's node affinity" in wait_until_unschedulable(api, pod)
        with node(api, "whole", **size("Standard_NV36ads_A10_v5")):
            assert wait_until_bound(api, create(asking("a10"))) == "whole"


@pytest.mark.parametrize("preset", SPOT_AND_ON_DEMAND)
def test_only_an_interruptible_attempt_runs_on_spot(api, preset):
    spot, on_demand = SPOT_AND_ON_DEMAND[preset]
    with serving(api, preset) as create, node(api, "spot", **spot):
        assert wait_until_bound(api, create(plain_pod(labels={"interruptible": "true"}))) == "spot"
        # It tolerates everything, so only the rule keeps it off.
        last = create(plain_pod(labels={"interruptible": "false"}, tolerations=[{"operator": "Exists"}]))
        assert "didn't match Pod's node affinity" in wait_until_unschedulable(api, last)
        with node(api, "on-demand", **on_demand):
            assert wait_until_bound(api, create(plain_pod(labels={"interruptible": "false"}))) == "on-demand"


def test_beside_a_clouds_preset_nvidias_names_win_and_one_time_slice_is_the_most(api):
    with serving(api, "nvidia-gfd", "gke") as create:
        assert create(asking("t4"))["spec"]["nodeSelector"] == {"nvidia.com/gpu.product": "Tesla-T4"}
        with pytest.raises(ApiError, match=r"403.*shared"):
            create(asking("shared", gpu="2"))
