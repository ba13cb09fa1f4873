"""The most that one namespace can make a replica do, within every limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson

from benchmarks.workload import flyte_pod, ray_job
from podtailor.policy.catalog.budget import BUDGETS
from podtailor.policy.catalog.objects import NAMESPACE_POLICY
from podtailor.server.admission import SMALL_POLICY_BYTES
from tests.support.api import Json


@dataclass(frozen=True)
class Tenant:
    name: str
    sent: Sequence[Json]  # the objects whose reviews it sends, in turn
    policies: Sequence[Json] = ()  # their specs
    route: str = "/mutate"
    connections: int = 50
    patience: float = 10  # after which its callers hang up, without having said so
    namespaces: int = 1
    rewrites_policy: bool = False  # its first, as fast as the API server takes it
    memory_mib: int = 512  # the chart's limit
    seconds: float = 4


def asking(seed: int = 0, **ask: str) -> Json:
    pod = flyte_pod(seed)
    del pod["metadata"]["annotations"]["podtailor.io/override-template"]
    pod["metadata"]["annotations"] |= {f"podtailor.io/{key}": text for key, text in ask.items()}
    return pod


def with_variables(pod: Json, size: int) -> Json:
    """The pod with about that many bytes of variables, which all refer to one that it overrides."""
    env = [{"name": f"N{n:06}", "value": "$(SITE)"} for n in range(size // 37)]
    pod["spec"]["containers"][0]["env"] += env
    site = {"containers": [{"name": "primary", "env": [{"name": "SITE", "value": "a"}]}]}
    pod["metadata"]["annotations"]["podtailor.io/override"] = orjson.dumps(site).decode()
    return pod


def _wide_globs(seed: int) -> list[str]:
    """As regular expressions, each takes about a second to compile."""
    return [
        "[" + "".join(f"b-{chr(0xFE00 - seed * 6 - glob - n)}" for n in range(150)) + "]" for glob in range(6)
    ]


def _audits() -> list[Json]:
    rules = ([{"name": "r", "defaults": {"nodeSelector": {f"k{n}": "v"}}}] for n in range(190))
    return [{"mode": "Audit", "rules": each} for each in rules]


def tenants() -> Iterator[Tenant]:
    # Five of them are just short enough for the event loop. Each matches the task's name, and has an effect.
    entries = ({f"*{glob}*": {"cpu": "1"} for glob in _wide_globs(seed)[:5]} for seed in range(200))
    yield Tenant("wide globs in `tasks`", [asking(tasks=orjson.dumps(each).decode()) for each in entries])

    spread = {
        "containers": [{"name": "default", "env": [{"name": f"n{n}", "value": ""} for n in range(110)]}]
    }
    crowded = asking(override=orjson.dumps(spread).decode())
    crowded["spec"]["containers"][0]["env"] = []
    crowded["spec"]["containers"] += [{"name": f"c{n}"} for n in range(169)]
    yield Tenant("170 containers and a `default` override", [crowded])

    env = ",".join(f"{{name: n{n}}}" for n in range(150))
    copies = ",".join(f"{{name: c{n},image: i,env: *e}}" for n in range(60))
    aliased = f"containers: [{{name: primary, env: &e [{env}]}},{copies}]"
    yield Tenant("YAML aliases in a short annotation", [asking(override=aliased)])

    allowed = [glob for seed in range(200) for glob in _wide_globs(seed)]
    policy = {"accelerators": {"a100": {}}, "guardrails": {"allowedAccelerators": allowed}}
    yield Tenant("wide globs in `allowedAccelerators`", [asking(accelerator="a100")], [policy])

    # These are matched on the event loop, and the templates send each review on to a worker.
    globs = [f"*{'?' * 3}{n:03x}*" for n in range(BUDGETS[NAMESPACE_POLICY].globs // 9)]
    bulk = {"templates": {f"t{n:x}": {} for n in range(SMALL_POLICY_BYTES // 8)}}
    yield Tenant("the most globs in `projects`", [asking()], [{"projects": globs}, bulk], connections=150)

    accelerators = {"accelerators": {f"a{n}": {"maxCount": 8} for n in range(24_000)}}
    yield Tenant("24,000 accelerators and 190 audits", [asking(accelerator="a7")], [accelerators, *_audits()])

    annotations = {"metadata": {"annotations": {f"a{n:x}": "" for n in range(24_000)}}}
    rule = {"rules": [{"name": "r", "defaults": annotations}]}
    yield Tenant("a rule that sets 24,000 annotations", [asking()], [rule])
    yield Tenant("that rule and 190 audits", [asking()], [rule, *_audits()])

    templates = {"templates": {f"t{n:x}": {} for n in range(90_000)}}
    yield Tenant("90,000 templates, in four namespaces", [asking(template="t7")], [templates], namespaces=4)

    large = with_variables(asking(), 1_500_000)
    yield Tenant("300 of 1.5 MB that hang up after 2 s", [large], connections=300, patience=2, memory_mib=384)

    empty = asking()
    empty["spec"]["futureKnob"] = [{}] * 1_500_000  # As protobuf, that fills the API server's 3 MiB.
    yield Tenant("pods of 1.5 million empty objects", [empty], connections=8)

    yield Tenant("jobs with 64 templates", [ray_job(*map(asking, range(64)))])

    head = {"apiVersion": "podtailor.io/v1alpha1", "kind": "TailorPolicy", "metadata": {"name": "large"}}
    yield Tenant("1 MiB policies to /validate", [head | {"spec": templates}], route="/validate")
    yield Tenant("a 1 MiB policy rewritten without pause", [asking()], [templates], rewrites_policy=True)

    # Each rewrite has the event loop compile it again.
    small = {"accelerators": {f"a{n:x}": {} for n in range(SMALL_POLICY_BYTES // 11)}}
    yield Tenant(
        "the same with one just under 64 KiB", [asking(accelerator="a7")], [small], rewrites_policy=True
    )
