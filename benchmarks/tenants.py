"""Whatever one namespace does, another's pods and policy edits get through, and memory stays bounded."""

import argparse
import asyncio
import itertools
import multiprocessing
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from benchmarks.bystander import bystander
from benchmarks.contestants import ENABLED, NAMESPACE, live_replica
from benchmarks.heavy_tenants import Tenant, asking, tenants, with_variables
from benchmarks.limits import ORDINARY
from benchmarks.memory import PeakMemory
from benchmarks.tls import client_context
from benchmarks.workload import flyte_pod, review, tailor_policy
from tests.support.api import Api
from tests.support.controlplane import ControlPlane
from tests.support.objects import make_namespace, unique
from tests.support.server import Server
from tests.support.waiting import wait_until
from tools import crds

ORDINARY_SECONDS = 1
LARGE_SECONDS = 3
LARGE = orjson.dumps(review(with_variables(flyte_pod(0), 200_000), NAMESPACE))

_ROW = "  {:<40}{:>9}{:>7}{:>7}{:>6}  {}"


def flood(port: int, tenant: Tenant, namespaces: Sequence[str]) -> Counter[str]:
    """Sends the tenant's reviews, and counts how they ended. It runs in a process of its own."""
    tls = client_context()
    bodies = itertools.cycle([orjson.dumps(review(obj, name)) for obj in tenant.sent for name in namespaces])
    endings, end = Counter[str](), time.monotonic() + tenant.seconds
    head = f"POST {tenant.route}?timeout=10s HTTP/1.1\r\ncontent-length: %d\r\n\r\n".encode()

    async def call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        body = next(bodies)
        writer.writelines([head % len(body), body])
        await writer.drain()
        length = re.findall(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[0]
        response = orjson.loads(await reader.readexactly(int(length)))["response"]
        return "allowed" if response["allowed"] else str(response["status"]["code"])

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
        with suppress(TimeoutError):
            while time.monotonic() < end:
                endings["hung up"] += 1
                ending = await asyncio.wait_for(call(reader, writer), tenant.patience)
                endings.update({"hung up": -1, ending: 1})
                await asyncio.sleep(1 if ending == "429" else 0)  # as retryAfterSeconds asks
        writer.transport.abort()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(tenant.connections)))

    asyncio.run(clients())
    return +endings


def rewrite(kubeconfig: Path, namespace: str, seconds: float) -> None:
    with Api(kubeconfig) as api:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            api.patch(
                "TailorPolicy",
                "p0",
                {"spec": {"platformDefaults": {"cpu": time.monotonic_ns() % 10**6}}},
                namespace,
            )


@contextmanager
def settled(api: Api, server: Server, tenant: Tenant) -> Iterator[list[str]]:
    """The tenant's namespaces, once the replica has their policies."""
    namespaces = [make_namespace(api, ENABLED) for _ in range(tenant.namespaces)]
    for namespace in namespaces:
        for number, spec in enumerate(tenant.policies):
            api.create(
                tailor_policy(namespace) | {"metadata": {"name": f"p{number}"}, "spec": spec}, namespace
            )
    for namespace in namespaces:
        miss = review(asking(template="unknown"), namespace)  # It is denied only after a live read.
        wait_until(lambda sent=miss: '"code":403' in server.http.post("/mutate", json=sent).text, "a denial")
    yield namespaces
    for namespace in namespaces:
        api.delete("TailorPolicy", None, namespace)


def seconds_to_serve_an_edit(api: Api, server: Server) -> float:
    name, pod = unique("edit"), flyte_pod(0)
    pod["metadata"]["annotations"]["podtailor.io/accelerator"] = name  # which causes no live read
    api.patch("TailorPolicy", "sizes", {"spec": {"accelerators": {name: {}}}}, NAMESPACE)
    started, sent = time.perf_counter(), review(pod, NAMESPACE)
    wait_until(lambda: server.http.post("/mutate", json=sent).json()["response"]["allowed"], "the edit")
    return time.perf_counter() - started


def try_tenant(plane: ControlPlane, processes: ProcessPoolExecutor, tenant: Tenant) -> bool:
    """On a replica of its own, so that the peak of memory is this tenant's."""
    with live_replica(plane) as replica:
        server, edits = replica.server, []
        with (
            PeakMemory(server.process.pid) as memory,
            bystander(server.port, ORDINARY, pause=0.02) as ordinary,
            bystander(server.port, LARGE, pause=0.2) as large,
            settled(plane.api, server, tenant) as namespaces,
        ):
            work = [processes.submit(flood, server.port, tenant, namespaces)]
            if tenant.rewrites_policy:
                work.append(processes.submit(rewrite, plane.kubeconfig, namespaces[0], tenant.seconds))
            while not all(each.done() for each in work):
                time.sleep(0.5)
                edits.append(seconds_to_serve_an_edit(plane.api, server))
            endings, *_ = [each.result() for each in work]
    peak = memory.mebibytes
    holds = max(ordinary) < ORDINARY_SECONDS and max(large) < LARGE_SECONDS and peak < tenant.memory_mib
    figures = [f"{max(seconds) * 1000:.0f}" for seconds in (ordinary, large, edits)]
    own = ", ".join(f"{count} {ending}" for ending, count in endings.items())
    print(_ROW.format(tenant.name, *figures, f"{peak:.0f}", own + ("" if holds else "  BROKEN")), flush=True)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="only the tenants with this in their name")
    chosen = [tenant for tenant in tenants() if parser.parse_args().words in tenant.name]
    print("The longest wait of another namespace, in ms, and the replica's peak")
    print(_ROW.format("One namespace has", "ordinary", "large", "edit", "MiB", "Its own reviews"))
    with ControlPlane() as plane, ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        crds.install(plane.api)
        make_namespace(plane.api, ENABLED, name=NAMESPACE)
        plane.api.create(tailor_policy(NAMESPACE))
        verdicts = [try_tenant(plane, processes, tenant) for tenant in chosen]
    raise SystemExit(not all(verdicts))


if __name__ == "__main__":
    main()
