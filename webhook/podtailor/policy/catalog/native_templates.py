"""A namespace's PodTemplate objects, kept as JSON and compiled when a pod first names one."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import orjson

from podtailor.kube.tree import Json
from podtailor.policy.catalog.fault import Fault, Stops
from podtailor.policy.catalog.objects import POD_TEMPLATE, Template, read_native_template
from podtailor.policy.lazy import LazyMapping, pack
from podtailor.policy.problems import Problem


class StoredTemplate(NamedTuple):
    json: bytes
    problems: tuple[Problem, ...]

    @classmethod
    def of(cls, obj: Json) -> Self:
        name = obj["metadata"]["name"]
        slim = {"kind": POD_TEMPLATE, "metadata": {"name": name}, "template": obj.get("template")}
        return cls(pack(slim), read_native_template(slim).problems)


class NativeTemplates(LazyMapping[Template]):
    def __init__(self, stored: Mapping[str, StoredTemplate] | None = None, namespace: str = "") -> None:
        super().__init__(dict(stored or {}), lambda _, each: read_native_template(orjson.loads(each.json)))
        self.namespace = namespace

    def __reduce__(self) -> tuple[Any, ...]:
        return NativeTemplates, (self.written, self.namespace)

    @property
    def size(self) -> int:
        return sum(len(each.json) for each in self.written.values())

    def faults(self) -> list[Fault]:
        return [
            Fault(POD_TEMPLATE, self.namespace, name, problem, Stops.SOME)
            for name, each in self.written.items()
            for problem in each.problems
        ]
