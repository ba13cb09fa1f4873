"""The workflow of docs/guides/authors.md. The accelerator names come from a preset.

podtailor-flyte preview flows.py flow --preset gke
"""

from flytekit import Resources, dynamic, task, workflow

from podtailor_flyte import tailor


@task(requests=Resources(cpu="2", mem="4Gi"), retries=2)
def prepare() -> int:
    return 3


@task(requests=Resources(cpu="4", mem="16Gi"))
def train(epochs: int) -> float:
    return 1 - 0.5**epochs


@dynamic
def sweep(gpus: int) -> float:
    return tailor(train, accelerator="a100", gpu=gpus)(epochs=1)


@workflow
def flow() -> float:
    epochs = tailor(prepare, on_retry=[{"memory": "32Gi"}, {"memory": "128Gi"}])()
    sweep(gpus=2)
    return tailor(train, accelerator=["h100", "a100-80gb"], shm="8Gi")(epochs=epochs)
