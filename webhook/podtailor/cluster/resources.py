"""The kinds of object that podtailor reads and writes, and where the API serves them."""

from typing import NamedTuple
from urllib.parse import quote

from podtailor.kube.jobs import JOB_KINDS


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        steps = [*(("namespaces", namespace) if namespace else ()), self.plural, name, subresource]
        return "/".join([root, self.api_version, *(quote(step, safe="") for step in steps if step)])


NAMESPACES = Resource("v1", "Namespace", "namespaces")
LIMIT_RANGES = Resource("v1", "LimitRange", "limitranges")
PODS = Resource("v1", "Pod", "pods")
POD_TEMPLATES = Resource("v1", "PodTemplate", "podtemplates")
SECRETS = Resource("v1", "Secret", "secrets")

POLICIES = Resource("podtailor.io/v1alpha1", "TailorPolicy", "tailorpolicies")
CLUSTER_POLICIES = Resource("podtailor.io/v1alpha1", "ClusterTailorPolicy", "clustertailorpolicies")
TASK_PROFILES = Resource("podtailor.io/v1alpha1", "TaskProfile", "taskprofiles")

# An older chart gives no right to these, and podtailor works without them.
OPTIONAL = (LIMIT_RANGES, TASK_PROFILES)

MUTATING_WEBHOOKS = Resource(
    "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"
)
VALIDATING_WEBHOOKS = Resource(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"
)
JOBS = [
    Resource(f"{row.group}/{version}", row.kind, row.plural) for row in JOB_KINDS for version in row.versions
]
