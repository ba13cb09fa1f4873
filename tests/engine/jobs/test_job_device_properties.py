"""For any mix of devices, on a pod or on Ray groups that differ, the first admission is the last word."""

from podtailor.kube.placement import Placement
from podtailor.kube.tree import dig
from podtailor.policy.devices.vendors import KAI_ANNOTATIONS
from tests.engine.builders import checked, data, settings_of
from tests.engine.device_generator import GKE_MODEL, DeviceGenerator
from tests.engine.generator import scenario
from tests.support.jobs import operator_pods, ray_job, templates

SEEDS = range(150)
DEVICE_LABELS = {
    "nvidia.com/gpu.count": ["1", "8"],
    "karpenter.k8s.aws/instance-gpu-manufacturer": ["nvidia"],
}


class NeighbourGenerator(DeviceGenerator):
    """Adds what GPU schedulers and node provisioners read: shares, KAI's annotations and device labels."""

    def policies(self, namespace):
        policies = super().policies(namespace)
        fleet = policies[0]["spec"]
        half = {
            "containers": [{"name": "primary", "resources": {"limits": {"nvidia.com/gpumem-percentage": 50}}}]
        }
        fleet["accelerators"] |= {
            "half": {"fragment": half, **self.some({"resource": ["none"]}, 0.5)},
            "slice": {"resource": "nvidia.com/mig-1g.10gb"},
        }
        lower = {
            "metadata": {"annotations": self.some({"mps": ["true"], "gpu-memory": ["1000"]}, 0.2)},
            "spec": {"nodeSelector": self.some(DEVICE_LABELS | {GKE_MODEL: ["l4", "a100"]}, 0.3)},
        }
        fleet["rules"].append({"name": "devices", self.choice(["defaults", "override", "enforce"]): lower})
        return policies

    def pod(self):
        pod = super().pod()
        added = {
            "podtailor.io/accelerator": ["half", "slice", "quarter"],
            "gpu-memory": ["2000"],
            "mps": ["true"],
        }
        pod["metadata"]["annotations"] |= self.some(added, 0.3)
        if labels := self.some(DEVICE_LABELS, 0.4):
            pod["spec"]["nodeSelector"] = pod["spec"].get("nodeSelector", {}) | labels
        return pod


def kai_annotations(pod):
    return {key: dig(pod, ("metadata", "annotations", key)) for key in KAI_ANNOTATIONS}


def test_a_second_admission_changes_nothing_and_a_jobs_pods_stay_where_their_templates_are():
    placed = 0
    for seed in SEEDS:
        pod, policies = scenario(seed, kind=NeighbourGenerator)
        other, _ = scenario(seed + len(SEEDS), kind=NeighbourGenerator)
        settings = settings_of(*policies)
        checked(pod, settings)
        job = ray_job(groups=("a", "b"))
        metadata = {part: pod["metadata"][part] for part in ("labels", "annotations")}
        for group, source in (("worker/a", pod), ("worker/b", other)):
            templates(job)[group].update(data({"metadata": metadata, "spec": source["spec"]}))
        decision = checked(job, settings)
        for made in () if decision.problems else operator_pods(decision.pod).values():
            stored = checked(made, settings).pod
            assert Placement.read(stored) == Placement.read(made), seed
            assert kai_annotations(stored) == kai_annotations(made), seed
            placed += made["spec"].get("nodeSelector") is not None
    assert placed > len(SEEDS) / 2
