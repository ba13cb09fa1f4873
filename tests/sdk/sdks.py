"""A real Flyte SDK, in its own environment, that tests send Python expressions to."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.sdk import environments

INSIDE = Path(__file__).parent / "inside"
EXAMPLES = environments.ROOT / "examples" / "flyte"
SOURCE = environments.ROOT / "sdk"


class Refused(Exception):
    """The expression raised a TailorError."""


class Sdk:
    def __init__(self, name, worker, modules):
        self.name, self._worker, self._modules = name, worker, modules
        self.warnings = []  # of the last expression

    def __call__(self, expression, *modules):
        """The expression's value. It sees the names in the SDK's usual modules, then those in `modules`."""
        request = {"modules": [*self._modules, *modules], "expression": expression}
        print(json.dumps(request), file=self._worker.stdin, flush=True)
        answer = json.loads(self._worker.stdout.readline())
        self.warnings = answer["warnings"]
        if answer.get("error") == "TailorError":
            raise Refused(answer["message"])
        assert "error" not in answer, answer["trace"]
        return answer["value"]


def offline(home):
    """No telemetry, none of the developer's Flyte configuration, and an empty local cache."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "DO_NOT_TRACK": "1",
        "FLYTE_DISABLE_SENTRY": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONPATH": os.pathsep.join(map(str, [SOURCE, INSIDE, EXAMPLES])),
    }


@contextmanager
def started(name, home):
    if name == "flyte-2":
        # Importing `flyte` starts a thread, which a fork would lose.
        preloaded, modules = ["pydantic.main", "rich.logging", "httpx"], ["flyte2_flows"]
    else:
        preloaded, modules = ["flytekit_wire", "flytekit.remote"], ["flytekit_wire", "flytekit_flows"]
    kubernetes = ["kubernetes.client.api_client", "kubernetes.client.models.v1_pod_spec"]
    command = [environments.python(name), INSIDE / "worker.py", *preloaded, *kubernetes]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = offline(home) | {"FLYTE_INTERNAL_IMAGE": "flows:1"}  # pyflyte has no default image for Python 3.13
    with subprocess.Popen(command, cwd=home, env=env, **pipes) as worker:
        try:
            yield Sdk(name, worker, modules)
        finally:
            worker.kill()
