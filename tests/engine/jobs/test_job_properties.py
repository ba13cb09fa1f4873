"""For any pod and any layers, going through a job gives the same pod. A failure names its seed."""

from podtailor.engine.decision import Outcome
from podtailor.kube.tree import put
from tests.engine.builders import checked, cluster_policy, data, settings_of
from tests.engine.generator import Generator, scenario
from tests.support.jobs import batch_job, controller, operator_pods

SEEDS = range(300)


def defaulted(pod):
    """The spec, once the API server has copied limits to missing requests."""
    spec = data(pod["spec"])
    for container in spec["containers"] + spec.get("initContainers", []):
        if limits := container.get("resources", {}).get("limits"):
            container["resources"]["requests"] = limits | container["resources"].get("requests", {})
    return spec


def without_zeros(pod):
    """The spec, less any amount of zero. A template keeps one to shut out a layer that its pod ignores."""
    spec = data(pod["spec"])
    for container in spec["containers"] + spec.get("initContainers", []):
        sides = container.pop("resources", {}).items()
        container["amounts"] = {
            (side, *entry) for side, held in sides for entry in held.items() if entry[1] != "0"
        }
    return spec


def test_a_jobs_pod_is_what_it_would_be_if_tailored_by_itself_and_needs_nothing_more():
    compared = 0
    for seed in SEEDS:
        pod, policies = scenario(seed, kind=Generator)
        settings = settings_of(
            *policies, cluster_policy({"guardrails": {"sizeOperatorPods": True}}, "sizing")
        )
        del pod["metadata"]["name"]
        owned = pod["metadata"] | {"ownerReferences": controller("batch/v1", "Job")}
        plain = checked(pod | {"metadata": owned, "spec": defaulted(pod)}, settings)
        template = {"metadata": pod["metadata"], "spec": pod["spec"]}
        job = checked(put(batch_job(), ("spec", "template"), template), settings)
        if plain.outcome is Outcome.DENIED:
            assert job.problems or "unless the operator adds it" in str(job.warnings), seed
            continue
        [made] = operator_pods(job.pod).values()
        made["spec"] = defaulted(made)
        assert made["spec"] == defaulted(plain.pod), seed
        assert without_zeros(checked(made, settings).pod) == without_zeros(made), seed
        compared += 1
    assert compared > len(SEEDS) / 2
