"""What 2,000 projects in one namespace, each with a policy, cost a replica: review rate, and memory."""

from contextlib import ExitStack

from benchmarks.contestants import ENABLED, LiveReplica, calling, live_replica, mark_ready
from benchmarks.load import Target
from benchmarks.speed import alternate, rate_ratios, show, show_goal, show_rates
from benchmarks.workload import SERIAL, flyte_pod, review, tailor_policy
from tests.support.api import Json
from tests.support.controlplane import ControlPlane
from tests.support.objects import make_namespace
from tools import crds

NAMESPACE = "flyte"
PROJECTS = 2_000
ROUNDS = 11
UNNAMED_PROJECTS = 50_000


def policy_of(project: str) -> Json:
    policy = tailor_policy(NAMESPACE)
    return policy | {"metadata": {"name": project}, "spec": policy["spec"] | {"projects": [project]}}


def pod_of(project: str, seed: int) -> Json:
    pod = flyte_pod(seed)
    pod["metadata"]["labels"]["project"] = project
    for variable in pod["spec"]["containers"][0]["env"]:
        if variable["name"].endswith("_PROJECT"):
            variable["value"] = project
    return pod


def sending(replica: LiveReplica, pods: list[Json]) -> Target:
    return Target(replica.server.port, [("/mutate", review(pod, NAMESPACE)) for pod in pods])


def replica_with(stack: ExitStack, count: int) -> tuple[LiveReplica, Target]:
    """Return a replica that has served this many projects, and pods of all of them to send it.

    Each pod names a template that only its project's policy gives it, and a denial ends the run.
    """
    plane, projects = stack.enter_context(ControlPlane()), [f"team-{number}" for number in range(count)]
    crds.install(plane.api)
    path = plane.api.path("TailorPolicy", namespace=make_namespace(plane.api, ENABLED, name=NAMESPACE))
    calling(plane, [(path, policy_of(project)) for project in projects]).load(count)
    mark_ready(plane, [f"{path}/{project}" for project in projects])
    replica = stack.enter_context(live_replica(plane))
    target = sending(replica, [pod_of(projects[seed % count], seed) for seed in range(PROJECTS)])
    target.load(PROJECTS)
    return replica, target


def main() -> None:
    with ExitStack() as stack:
        print("MiB of a replica that has served every project")
        replicas = {count: replica_with(stack, count) for count in (1, PROJECTS // 2, PROJECTS)}
        for count, (replica, _) in replicas.items():
            show(f"{count:,}, ready after {replica.seconds_to_ready:.1f} s", f"{replica.mebibytes:.1f}")

        print("Reviews a second, direct")
        results = alternate({"one": replicas[1][1], "many": replicas[PROJECTS][1]}, PROJECTS, ROUNDS)
        show_rates(results)
        show_goal(f"{PROJECTS:,} projects / one", rate_ratios(results, "many", "one"), 0.9, 1)

        replica, _ = replicas[PROJECTS]
        stranger = pod_of(f"unnamed-{SERIAL}", 0)  # Every request gets its own number in place of SERIAL.
        stranger["metadata"]["annotations"].pop("podtailor.io/override-template")
        before = replica.mebibytes
        sending(replica, [stranger]).load(UNNAMED_PROJECTS)
        print(f"After {UNNAMED_PROJECTS:,} projects that no policy names")
        show("MiB more", f"{replica.mebibytes - before:.1f}")


if __name__ == "__main__":
    main()
