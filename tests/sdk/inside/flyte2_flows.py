"""Flyte 2 tasks, and what its SDK sends to the backend for them."""

import functools  # noqa: F401 (the tests' expressions use it)
from pathlib import Path

import flyte
from flyte._internal.runtime.task_serde import get_proto_task
from flyte.clustered import ClusteredTaskEnvironment, JaxRun
from flyte.extras import ContainerTask
from flyte.models import SerializationContext
from google.protobuf.json_format import MessageToDict
from kubernetes.client import V1Container, V1PodSpec, V1Toleration

from podtailor_flyte import tailor  # noqa: F401 (the tests' expressions use it)

IMAGE = "registry.example/tasks:1"
WITH_SIDECAR = flyte.PodTemplate(
    primary_container_name="work",
    pod_spec=V1PodSpec(
        containers=[V1Container(name="logs", image="registry.example/logs:1"), V1Container(name="work")],
        tolerations=[V1Toleration(key="mine", operator="Exists")],
    ),
)

plain = flyte.TaskEnvironment("plain", image=IMAGE, resources=flyte.Resources(cpu="100m"), cache="auto")
sidecar = flyte.TaskEnvironment("sidecar", image=IMAGE, pod_template=WITH_SIDECAR)
named = flyte.TaskEnvironment("named", image=IMAGE, pod_template="whole-node")
pooled = flyte.TaskEnvironment("pooled", image=IMAGE, reusable=flyte.ReusePolicy(replicas=2))
torch = ClusteredTaskEnvironment("torch", image=IMAGE, replicas=2, nproc_per_node=4)
jax = ClusteredTaskEnvironment("jax", image=IMAGE, replicas=2, nproc_per_node=1, runtime=JaxRun())
raw = ContainerTask(name="raw", image="raw:1", command=["true"])


@plain.task
async def double(x: int) -> int:
    return x * 2


@sidecar.task
async def watched(x: int) -> int:
    return x


@named.task
async def templated(x: int) -> int:
    return x


@pooled.task
async def reused(x: int) -> int:
    return x


@torch.task
async def on_torch(x: int) -> int:
    return x


@jax.task
async def on_jax(x: int) -> int:
    return x


def wire(task):
    context = SerializationContext(
        version="v1", project="vision", domain="development", root_dir=Path(task.source_file).parent
    )
    return MessageToDict(get_proto_task(task, context))


def run_locally(task, **inputs):
    return flyte.with_runcontext(mode="local").run(task, **inputs).outputs()[0]
