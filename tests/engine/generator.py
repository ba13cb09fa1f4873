"""Seeded pods and policies. The vocabulary is tiny, so that layers collide often."""

import os
import random
from functools import cache
from typing import NamedTuple

from podtailor.engine.decision import Decision
from tests.engine.builders import checked, cluster_policy, data, policy, settings_of, task_pod, terms

SEEDS = range(int(os.environ.get("GENERATED_PODS", "500")))
NODE_LABELS = {"pool": ["a", "b"], "zone": ["1", "2"], "nvidia.com/gpu.product": ["t4", "a100"]}
AMOUNTS = {
    "cpu": ["0", "100m", "100m", "1", "0.3333", "4"],
    "memory": ["0", "500Mi", "500Mi", "1.5Gi", "8Gi"],
    "CPU": ["100m", "2"],
    "mem": ["1Gi"],
    "rdma/hca": ["0", "1", "2"],
}
GPU_AMOUNTS = {name: ["0", "1", "2"] for name in ("gpu", "GPU", "nvidia.com/gpu", "amd.com/gpu")}
ENV_NAMES = ["A", "B", "C", "D"]


class Generator(random.Random):
    def some(self, makers, chance):
        """Each key with that chance, and a value from its function or its list of choices."""
        return {
            key: make() if callable(make) else self.choice(make)
            for key, make in makers.items()
            if self.random() < chance
        }

    def several(self, choices, most=2):
        return self.sample(list(choices), self.randint(1, min(most, len(choices))))

    def requirement(self, key):
        operator = self.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        if key == "zone" and self.random() < 0.2:
            return self.choice(["Gt", "Lt"]), [self.choice(["0", "1", "2"])]
        return operator, self.several(NODE_LABELS[key]) if operator.endswith("In") else None

    def placement(self):
        spec = {"nodeSelector": self.some(NODE_LABELS, 0.4)} if self.random() < 0.5 else {}
        if self.random() < 0.5:
            count = self.choice([1, 1, 2, 3])
            spec |= terms(
                *({k: self.requirement(k) for k in self.several(NODE_LABELS)} for _ in range(count))
            )
        return spec

    def resources(self, *, gpus, removals):
        choices = AMOUNTS | (GPU_AMOUNTS if gpus else {})
        requests = self.some(choices, 0.3)
        limits = {name: amount for name, amount in requests.items() if self.random() < 0.7}
        limits |= self.some(choices, 0.08)
        if removals:
            limits |= self.some({"cpu": ["none"], "rdma/hca": ["none"]}, 0.1)
        return {"requests": requests, "limits": limits}

    def env(self):
        def entry(name):
            if self.random() < 0.2:
                return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
            return {"name": name, "value": self.choice(["", "x", "y", f"$({self.choice(ENV_NAMES)})"])}

        return [entry(self.choice(ENV_NAMES)) for _ in range(self.randint(1, 3))]

    def tolerations(self):
        keys = self.several(["spot", "gpu", "nvidia.com/gpu", "node.kubernetes.io/not-ready"])
        kinds = [
            {"operator": "Exists"},
            {"value": "true", "effect": "NoSchedule"},
            {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": self.choice([0, 300])},
        ]
        return [{"key": key, **self.choice(kinds)} for key in keys]

    def volumes(self):
        sources = [
            {"emptyDir": {}},
            {"emptyDir": {"medium": "Memory", "sizeLimit": "1.5Gi"}},
            {"configMap": {"name": "settings"}},
            {"secret": {"secretName": "key", "optional": False}},
        ]
        return [{"name": name, **self.choice(sources)} for name in self.several(["data", "scratch"])]

    def container_fields(self, *, gpus=True, removals=True):
        mounts = [
            {"name": self.choice(["data", "scratch"]), "mountPath": path, "readOnly": self.random() < 0.5}
            for path in self.several(["/data", "/dev/shm"])
        ]
        fields = {"resources": lambda: self.resources(gpus=gpus, removals=removals), "env": self.env}
        rare = {
            "volumeMounts": [mounts],
            "imagePullPolicy": ["Always", "IfNotPresent", "Never"],
            "stdin": [True, False],
            "workingDir": ["", "/work"],
            "ports": [[{"containerPort": 53}], [{"containerPort": 53, "protocol": "UDP"}]],
            "securityContext": [{"runAsUser": 0}, {"runAsUser": 1000, "runAsNonRoot": True}],
        }
        return self.some(fields, 0.5) | self.some(rare, 0.1)

    def pod_fields(self):
        fields = {"tolerations": self.tolerations, "volumes": self.volumes}
        rare = {
            "serviceAccountName": ["default", "trainer"],
            "terminationGracePeriodSeconds": [0, 30, 60],
            "hostIPC": [True, False],
            "automountServiceAccountToken": [True, False],
            "priorityClassName": ["bulk"],
            "activeDeadlineSeconds": [60, 3600],
            "imagePullSecrets": [[{"name": "a"}], [{"name": "b"}, {"name": "a"}]],
            "resources": [{"requests": {"cpu": "1"}}, {"requests": {"cpu": "2"}, "limits": {"cpu": "16"}}],
        }
        return (
            (self.placement() if self.random() < 0.5 else {}) | self.some(fields, 0.3) | self.some(rare, 0.06)
        )

    def fragment(self, *, gpus=True):
        spec = self.pod_fields()
        names = [name for name in ("default", "primary") if self.random() < 0.5]
        spec["containers"] = [{"name": name, **self.container_fields(gpus=gpus)} for name in names]
        if self.random() < 0.1:
            image = self.choice(["logs:1", "logs"])
            spec["containers"].append({"name": "logs", "image": image, **self.container_fields(gpus=gpus)})
        if self.random() < 0.1:
            spec["initContainers"] = [{"name": "default-init", **self.container_fields(gpus=gpus)}]
        removal = {
            "nodeLabels": self.several(NODE_LABELS),
            "tolerations": self.several(["gpu", "nvidia.com/gpu"]),
        }
        metadata = {"labels": self.some({"tier": ["gold", "tin"], "team": ["", "ml"]}, 0.1)}
        return {"metadata": metadata, "spec": spec, **({"remove": removal} if self.random() < 0.1 else {})}

    def rule(self, name):
        when = self.some({"gpu": [True, False], "podSelector": [{"matchLabels": {"tier": "gold"}}]}, 0.2)
        parts = self.some(dict.fromkeys(("defaults", "override"), lambda: self.fragment(gpus=False)), 0.5)
        return {
            "name": name,
            "when": when,
            **parts,
            **self.some({"enforce": lambda: self.fragment(gpus=False)}, 0.2),
        }

    def policies(self, namespace):
        accelerator = {
            **self.some(
                {"resource": ["nvidia.com/mig-1g.10gb"], "perGpu": [{"cpu": "1500m", "rdma/hca": 1}]}, 0.5
            ),
            "fragment": self.fragment(),
        }
        fleet = {
            "namespaces": [namespace],
            "platformDefaults": {"cpu": "100m", "memory": "500Mi"},
            "accelerators": {"card": accelerator},
            "gpu": self.some({"hideFromOtherContainers": [True], "aliases": [["amd.com/gpu"]]}, 0.15),
            "rules": [self.rule("fleet")] if self.random() < 0.4 else [],
            "guardrails": {"allowedFields": ["spec"] if self.random() < 0.7 else []},
        }
        local = {"templates": {"one": self.fragment(), "two": self.fragment()}}
        local["rules"] = [self.rule("local")] if self.random() < 0.5 else []
        audited = {"mode": "Audit", "rules": [self.rule("trial")] if self.random() < 0.2 else []}
        return [
            cluster_policy(fleet, namespace),
            policy(local, namespace=namespace),
            policy(audited, "trial", namespace),
        ]

    def pod(self):
        names = ["one", "two", "one,two"]
        ask = self.some({"template": names, "override-template": names, "override": self.fragment}, 0.4)
        sizes = {"cpu": ["100m", "2"], "memory": ["2Gi"], "gpu": ["0", "3"], "shm": ["0.5Gi"]}
        ask |= self.some(sizes | {"accelerator": ["card"], "explicit-resources": ["cpu"]}, 0.15)

        def own(name):
            return {"name": name, "image": f"{name}:1", **self.container_fields(removals=False)}

        spec = {"volumes": [{"name": "data", "emptyDir": {}}, {"name": "scratch", "emptyDir": {}}]}
        spec = self.pod_fields() | spec | self.some({"initContainers": [[own("setup")]]}, 0.2)
        return task_pod(
            ask,
            job=self.container_fields(removals=False),
            spec=spec,
            labels=self.some({"tier": ["gold", "tin"]}, 0.4),
            annotations=self.some({"primary_container_name": [None]}, 0.3),
            others=[own("proxy")] if self.random() < 0.3 else [],
        )


def scenario(seed, namespace="flows", kind=Generator):
    generator = kind(seed)
    return data(generator.pod()), generator.policies(namespace)


class Admitted(NamedTuple):
    seed: int
    pod: dict
    policies: list
    decision: Decision


@cache
def admitted_scenarios(kind):
    """`checked` asserts that the input is intact, the patch gives the result, and the result is final."""
    results = []
    for seed in SEEDS:
        pod, policies = scenario(seed, kind=kind)
        pod["spec"]["futureKnob"] = {"a": [1, None, {}]}
        pod["spec"]["containers"][-1]["futureField"] = [1.5, True]
        pod["metadata"]["managedFields"] = [{"fieldsV1": {"f:spec": {}}}]
        try:
            results.append(Admitted(seed, pod, policies, checked(pod, settings_of(*policies))))
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    return results
