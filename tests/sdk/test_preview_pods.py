"""A preview's pods and jobs, against those that a real Flyte made for the same tasks.

recorded.yaml is `essentials()` of what FlytePropeller 1.16.8 created for inside/shapes.py, by node.
recorded-flyte2.yaml is the same of Flyte 2.0.43, with each of inside/flyte2_shapes.py's SHAPES launched as a
run of its own. The project, domain, launch annotations and platform defaults were those below.
"""

from pathlib import Path

import yaml

from tests.sdk.sdks import INSIDE

FLYTE1_LAUNCH = "flytesnacks", "staging", {"example.com/launch": "yes"}, {"cpu": "500m", "memory": "1Gi"}
FLYTE2_LAUNCH = "vision", "staging", {"example.com/launch": "yes"}, {"cpu": "1", "memory": "1Gi"}


def essentials(made):
    """What podtailor's decisions read, less what the API server adds, and the execution's own name."""
    return {
        path: _template(template, made["metadata"]["name"])
        for path, template in _templates(made, made["kind"])
    }


def _templates(value, path):
    if isinstance(value, dict) and "containers" in value.get("spec", ()):
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _templates(inner, f"{path}.{key}")


def _template(template, pod_name):
    spec, metadata = template["spec"], template["metadata"]
    marks = metadata["labels"] | metadata["annotations"]
    left_out = (
        "execution-id",
        "run",
        "flyte.org/run",
        "shard-key",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
    )
    found = {
        "marks": {key: value.replace(pod_name, "POD") for key, value in marks.items() if key not in left_out},
        "containers": {
            each["name"].replace(pod_name, "POD"): _container(each)
            for each in (*spec["containers"], *spec.get("initContainers", ()))
            if not each["name"].startswith("flyte-copilot-")
        },
        "copilot": any(each["name"] == "flyte-copilot-downloader" for each in spec.get("initContainers", ())),
        "tolerations": [each for each in spec.get("tolerations", ()) if "tolerationSeconds" not in each],
        "shm": [
            each
            for each in spec.get("volumes", ())
            if each.get("emptyDir", {}).get("medium") == "Memory"
            and not each["name"].startswith("flyte-inputs")
        ],
        **{key: spec.get(key) for key in ("nodeSelector", "affinity")},
    }
    return {key: value for key, value in found.items() if value}


def _container(container):
    read = "FLYTE_INTERNAL_TASK_NAME", "FLYTE_ATTEMPT_NUMBER"
    return container["resources"] | {
        each["name"]: each["value"] for each in container.get("env", ()) if each["name"] in read
    }


def recorded(name):
    return yaml.safe_load(Path(__file__).with_name(name).read_text())


def test_each_pod_and_job_is_the_one_that_flyte_1_made(new_flytekit):
    made = new_flytekit(
        f"objects({str(INSIDE / 'shapes.py')!r}, 'every_shape', *{FLYTE1_LAUNCH})", "previewed"
    )
    assert {node: essentials(each) for node, each in made.items()} == recorded("recorded.yaml")


def test_each_pod_and_job_is_the_one_that_flyte_2_made(flyte2):
    made = flyte2(f"launched(SHAPES, *{FLYTE2_LAUNCH})", "flyte2_shapes", "previewed")
    assert {shape: essentials(each) for shape, each in made.items()} == recorded("recorded-flyte2.yaml")
