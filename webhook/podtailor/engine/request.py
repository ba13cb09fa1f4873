"""The input of one decision: a pod, the settings that apply, and how to treat it."""

from typing import NamedTuple

from podtailor.engine.budget import UNLIMITED, Budget
from podtailor.kube.pod_sets import PLAIN, PodSet, Role
from podtailor.kube.tree import Json
from podtailor.policy.catalog.settings import Settings


class Request(NamedTuple):
    pod: Json  # or a job, until it is split into a request for each template
    settings: Settings
    whole_ledger: bool = False  # also list the resources that no layer sets, which costs time
    role: Role = PLAIN
    pod_set: PodSet | None = None  # set if `pod` is a job's template
    reads_annotations: bool = True  # if False, only `primary-container` is read, which `enforce` needs
    budget: Budget = UNLIMITED  # shared by every pass, audit and later attempt of one decision

    @property
    def keeps_resources(self) -> bool:
        """Whether this is an operator's pod that was sized through its job. Only `enforce` resizes it."""
        return self.role.is_tailored and self.pod_set is None

    def with_later_containers(self, spec: Json) -> Json:
        """Return a pod's spec, plus the containers that its operator is known to add to this template."""
        later = self.pod_set.later_containers if self.pod_set else None
        return spec | {"containers": [*spec["containers"], *later]} if later else spec
