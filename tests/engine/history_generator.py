"""Seeded pods and policies with causes of failure, rules that read them, and a profile that fits the pod."""

from podtailor.engine.admit import admit
from tests.engine.builders import data, limit_range, settings_of, task_profile
from tests.engine.retry_generator import RetryGenerator, at_attempt

CAUSES = ["OutOfMemory", "OutOfMemory", "OutOfDisk", "NodeLost", "Error", "Unknown"]
ASKED = "podtailor.io/asked"


class HistoryGenerator(RetryGenerator):
    """`policies` also returns a profile for the pod that `pod` made last, and maybe a LimitRange."""

    last_pod = None

    def rule(self, name):
        rule = super().rule(name)
        failures = [{"NodeLost": {"min": 1}}, {"Unknown": {"max": 0}}, {"Error": {"min": 1, "max": 2}}]
        rule["when"] |= self.some({"failures": failures}, 0.2)
        return rule

    def pod(self):
        pod = super().pod()
        if self.random() < 0.5:
            pod = at_attempt(pod, 1)
        notes = {"failures": lambda: ",".join(self.choices(CAUSES, k=self.randint(1, 3)))}
        for key, value in (self.some(notes, 0.3) | self.some({"keep-size": ["true", "false"]}, 0.05)).items():
            pod["metadata"]["annotations"][f"podtailor.io/{key}"] = value
        self.last_pod = data(pod)
        return pod

    def policies(self, namespace):
        objects = super().policies(namespace)
        fleet = objects[0]["spec"]
        for rule in fleet["rules"]:
            for name, growth in rule.get("growOnRetry", {}).items():
                rule["growOnRetry"][name] = growth | self.some(
                    {"after": [["OutOfMemory"], ["NodeLost"]]}, 0.5
                )
        sized = {"memory": {"max": self.choice(["4Gi", "1Ti"])}} | self.some({"cpu": [{}]}, 0.7)
        fleet["rules"].append({"name": "history", "sizeFromHistory": sized})
        bounds = {
            "min": [{"memory": "400Mi", "cpu": "80m"}],
            "max": [{"memory": "11Gi"}],
            "maxLimitRequestRatio": [{"memory": "1.1"}, {"memory": "2", "cpu": "3"}],
        }
        if chosen := self.some(bounds, 0.15):
            objects.append(limit_range(self.choice(["Container", "Pod"]), namespace, **chosen))
        return objects + self.profiles(namespace, objects)

    def profiles(self, namespace, objects):
        decision = admit(self.last_pod, settings_of(*objects, namespace=namespace))
        if not (label := decision.pod["metadata"]["labels"].get(ASKED)):
            return []
        requests = {"cpu": ["10m", "100m", "900m", "64"], "memory": ["1Mi", "500Mi", "1Gi", "6Gi", "40Gi"]}
        sizes = {"requests": self.some(requests, 0.85), "limits": self.some({"memory": ["1Gi", "16Gi"]}, 0.4)}
        asked = dict(zip(("cpu", "memory"), label.split("_"), strict=True))
        return [task_profile(asked, namespace=namespace, **sizes)]
