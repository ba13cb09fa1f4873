"""Measures how soon the offline commands answer, and what they cost on large inputs."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson
import yaml

from benchmarks.speed import show, spread
from benchmarks.workload import SERIAL, flyte_pod, review, tailor_policy
from podtailor.kube.tree import Json
from tests.support.server import Server
from tests.support.waiting import wait_until

PODS = 10_000
TEAMS = 2_000
LOG_LINES = 1_000_000
REPORT_MIB = 200
PROBLEMS = Path(__file__).parent.parent / "examples" / "problems"
PODTAILOR = Path(sys.executable).with_name("podtailor")
# A child's peak includes its parent's at the fork, so a small process starts the command and reports it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds_of(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run([PODTAILOR, *arguments], capture_output=True, check=True)
    return time.perf_counter() - started


def measure(path: Path, command: str, *options: str | Path) -> float:
    """Show the time and memory that a command takes for a file, and return its peak in MiB."""
    started = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, PODTAILOR, command, path, *options]))
    seconds, mebibytes = time.perf_counter() - started, peak / 1024
    show(f"{path.stat().st_size / 1e6:.0f} MB of {path.name}", f"{seconds:.1f} s, {mebibytes:.0f} MiB")
    return mebibytes


def start_up() -> None:
    print("Seconds for an offline command on examples/problems")
    pod = (PROBLEMS / "1-run-time-size.yaml", "--config", PROBLEMS)
    commands = (("mutate", *pod), ("explain", *pod), ("lint", PROBLEMS), ("test", PROBLEMS))
    for command in (("--version",), ("--help",), *commands):
        show(command[0], spread([seconds_of(*command) for _ in range(7)], 2))


def many_cases(folder: Path) -> None:
    print("test, with a policy and a case for each team")
    for title, policy_of in (("namespace", namespace_policy_of), ("project", project_policy_of)):
        seconds = []
        for teams in (TEAMS // 10, TEAMS):
            cases = folder / f"{title}-{teams}"
            cases.mkdir()
            names = [f"team-{number}" for number in range(teams)]
            (cases / "policies.json").write_bytes(orjson.dumps(list(map(policy_of, names))))
            (cases / "cases.json").write_bytes(orjson.dumps([case_of(name, title) for name in names]))
            seconds.append(seconds_of("test", cases))
            show(f"{teams:,} teams, by {title}", f"{seconds[-1]:.1f} s")
        if seconds[1] > 12 * seconds[0]:
            raise SystemExit("test must grow linearly with cases and policies")


def namespace_policy_of(team: str) -> Json:
    rules = [{"name": "pool", "enforce": {"nodeSelector": {"pool": team}}}]
    return tailor_policy(team) | {"spec": {"rules": rules}}


def project_policy_of(team: str) -> Json:
    policy = namespace_policy_of(team)
    return policy | {"metadata": {"name": team}, "spec": policy["spec"] | {"projects": [team]}}


def case_of(team: str, scoped_by: str) -> Json:
    where = {"namespaceName": team} if scoped_by == "namespace" else {"labels": {"project": team}}
    return {"name": team, **where, "expect": {"fields": {"spec/nodeSelector/pool": team}}}


def audit(folder: Path) -> None:
    print(f"mutate -o summary on {PODS:,} pods")
    config = folder / "policy.json"
    config.write_bytes(orjson.dumps(tailor_policy("default")))
    pods = (review(flyte_pod(seed), "default")["request"]["object"] for seed in range(PODS))
    items = [json.loads(json.dumps(pod).replace(SERIAL, f"{n:010}")) for n, pod in enumerate(pods)]
    listed = {"apiVersion": "v1", "kind": "List", "items": items}
    texts = {"yaml": yaml.dump(listed, Dumper=yaml.CSafeDumper), "json": json.dumps(listed, indent=4)}
    for suffix, text in texts.items():
        path = folder / f"pods.{suffix}"
        path.write_text(text)
        measure(path, "mutate", "--config", config, "-o", "summary")


def report(folder: Path) -> None:
    print(f"report on {LOG_LINES:,} log lines, each of another pod")
    with Server([tailor_policy("default")]) as server:
        server.http.post("/mutate", json=review(flyte_pod(0), "default"))
        line = orjson.loads(wait_until(lambda: re.search('.*"decision".*', server.logs), "its log line")[0])
    path = folder / "replica.log"
    with path.open("wb") as log:
        for n in range(LOG_LINES):
            ids = {"uid": f"{n:036}", "pod": f"e{n // 10:019}-n{n % 10}-0", "execution": f"e{n // 10:019}"}
            names = {"namespace": f"team-{n % 500}", "task": f"task-{n % 2_000}"}
            log.write(orjson.dumps(line | ids | names) + b"\n")
    if measure(path, "report") >= REPORT_MIB:
        raise SystemExit(f"report must stay under {REPORT_MIB} MiB")


if __name__ == "__main__":
    start_up()
    with tempfile.TemporaryDirectory() as scratch:
        many_cases(Path(scratch))
        audit(Path(scratch))
        report(Path(scratch))
