"""The reads that `explain` needs of a cluster. `cluster.pod_context` implements them, and does the I/O."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from podtailor.explain.record.drift import Present
from podtailor.kube.tree import Json
from podtailor.policy.files.config import Config


class ClusterView(Protocol):
    """Reads a cluster for one namespace. A read that fails returns None or nothing, and adds to `gaps`."""

    namespace: str
    gaps: list[str]

    def get(self, kind: str, name: str) -> Json: ...

    def present(self, given: Config) -> Present: ...

    @property
    def nodes(self) -> list[Json] | None: ...

    def usage(self, nodes: Sequence[str], apart_from: Json) -> dict[str, Counter[str]] | None: ...

    def workloads(self, selector: dict[str, str]) -> list[Json] | None: ...

    def events(self, pod: Json) -> list[Json]: ...
