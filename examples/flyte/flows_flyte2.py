"""flows.py for Flyte 2, and a launch that changes its hardware. The accelerator names come from a preset.

podtailor-flyte preview flows_flyte2.py flow --preset gke
python flows_flyte2.py
"""

import flyte

from podtailor_flyte import launch_annotations, tailor

# The image needs podtailor-flyte[flyte].
env = flyte.TaskEnvironment("flows", image="registry.example/tasks:1")
worker = env.clone_with("work", resources=flyte.Resources(cpu=4, memory="16Gi"))
env.add_dependency(worker)


@worker.task(retries=2)
async def prepare() -> int:
    return 3


@worker.task
async def train(epochs: int) -> float:
    return 1 - 0.5**epochs


@env.task
async def flow(gpus: int = 2) -> float:
    epochs = await tailor(prepare, on_retry=[{"memory": "32Gi"}, {"memory": "128Gi"}])()
    return await tailor(train, accelerator=["h100", "a100-80gb"], gpu=gpus)(epochs=epochs)


def launch():
    annotations = launch_annotations({train.name: {"accelerator": "l4", "gpu": 1}})
    return flyte.with_runcontext(annotations=annotations).run(flow)


if __name__ == "__main__":
    flyte.init_from_config()
    print(launch().url)
