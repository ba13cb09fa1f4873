"""A Flyte 2 task of each shape. ../recorded-flyte2.yaml has what a real backend created for each."""

import sys
from unittest.mock import Mock

import flyte
from flyte.clustered import ClusteredTaskEnvironment
from flyte.extras import ContainerTask
from kubernetes.client import V1Container, V1ContainerPort, V1PodSpec, V1ResourceRequirements

from podtailor_flyte import tailor

# To define a task, the plugins need only one function of Ray's and PyTorch's gigabytes.
torch = Mock()
torch.run.parse_min_max_nnodes = lambda text: (int(text), int(text))
for module in "", ".elastic.multiprocessing.errors", ".launcher.api":
    sys.modules[f"torch.distributed{module}"] = torch
sys.modules["torch"] = sys.modules["ray"] = torch

from flyteplugins.pytorch import Elastic  # noqa: E402
from flyteplugins.ray import HeadNodeConfig, RayJobConfig, WorkerNodeConfig  # noqa: E402

IMAGE = "registry.example/tasks:1"
ONE_GPU = flyte.Resources(cpu=2, memory="4Gi", gpu=1)
SERVER = {"cpu": "1", "memory": "20Gi", "nvidia.com/gpu": "1"}
WITH_SIDECARS = flyte.PodTemplate(
    labels={"team": "vision", "project": "forged"},
    pod_spec=V1PodSpec(
        node_selector={"disk": "ssd"},
        init_containers=[
            V1Container(name="fetch", image="fetch:1"),
            V1Container(
                name="ollama",
                image="ollama:1",
                restart_policy="Always",
                resources=V1ResourceRequirements(requests=SERVER, limits=SERVER),
            ),
        ],
        containers=[
            V1Container(name="logs", image="logs:1", ports=[V1ContainerPort(container_port=80)]),
            V1Container(name="primary"),
        ],
    ),
)
RAY = RayJobConfig(
    head_node_config=HeadNodeConfig(requests=flyte.Resources(cpu="1", memory="1Gi")),
    worker_node_config=[
        WorkerNodeConfig(group_name="w", replicas=2),
        WorkerNodeConfig(group_name="t4", replicas=1, requests=flyte.Resources(cpu="3", gpu="T4:2")),
    ],
)

env = flyte.TaskEnvironment("shapes", image=IMAGE)
clustered = ClusteredTaskEnvironment("clustered", image=IMAGE, replicas=2, nproc_per_node=2)
raw = ContainerTask(name="raw", image="raw:1", command=["true"], inputs={"x": int}, outputs={"y": int})
containers = flyte.TaskEnvironment.from_task("containers", raw)


@env.task
async def plain(x: int):
    pass


@env.task
async def _Private_(x: int):
    pass


@clustered.task
async def ddp(x: int):
    pass


def sized(**resources):
    return plain.override(resources=flyte.Resources(**resources))


SHAPES = {
    "plain": plain,
    "private": _Private_,
    "burstable": sized(cpu=(1, 2), memory=("2Gi", "3Gi"), disk="5Gi"),
    "l4": sized(gpu="L4:1", shm="2Gi").override(interruptible=True, service_account="trainer"),
    "h200": sized(gpu="H200:2", shm="auto"),
    "slice": sized(gpu=flyte.GPU("A100", 1, "1g.5gb")),
    "tpu": sized(gpu=flyte.TPU("V5P", "2x2x1")),
    "amd": sized(gpu=flyte.AMD_GPU("MI300X")),
    "neuron": sized(gpu=flyte.Neuron("Trn1")),
    "gaudi": sized(gpu=flyte.HABANA_GAUDI("Gaudi1")),
    "watched": plain.override(pod_template=WITH_SIDECARS),
    "raw": raw,
    "tailored": tailor(sized(cpu=2, gpu="L4:1"), memory="8Gi"),
    "tailored-watched": tailor(plain.override(pod_template=WITH_SIDECARS, resources=ONE_GPU), gpu=2),
    "clustered": tailor(ddp, gpu=2),
    "ray": tailor(plain.override(plugin_config=RAY, resources=ONE_GPU), roles={"head": {"memory": "16Gi"}}),
    "elastic": tailor(plain.override(plugin_config=Elastic(nnodes=2, nproc_per_node=2)), shm="1Gi"),
}
