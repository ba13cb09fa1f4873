"""The table of each vendor's device resources, taints and node labels. To add a vendor, add a row."""

from typing import NamedTuple

NVIDIA = "nvidia.com/gpu"
DEVICE_CLASSES = "deviceclass.resource.kubernetes.io"


class Vendor(NamedTuple):
    """A maker of devices, or a platform that labels their nodes."""

    cards: tuple[str, ...] = ()  # globs of the resources that count cards
    cards_open_to_rules: tuple[str, ...] = ()  # cards that rules may set, since earlier releases let them
    shares: tuple[str, ...] = ()  # resources that ask for a part of a card
    taints: tuple[str, ...] = ("{resource}",)  # taint keys; `{gpu}` means the keys of `gpu.resource`
    model_labels: tuple[str, ...] = ()
    qualifiers: tuple[str, ...] = ()  # node labels that mean something only beside a model
    trait_labels: tuple[str, ...] = ()  # node labels for a device's manufacturer, memory or architecture
    count_labels: tuple[str, ...] = ()  # node labels for how many devices a node has
    is_gpu_to_ray: bool = True  # Ray counts TPUs and Neuron apart from GPUs


# Keyed by the domain that the vendor's resources and labels start with.
VENDORS = {
    "nvidia.com": Vendor(
        cards=("gpu", "gpu.*", "mig-*"),
        shares=("gpumem", "gpumem-percentage", "gpucores"),  # HAMi's
        taints=(NVIDIA,),
        model_labels=("gpu.product", "gpu.accelerator"),
        qualifiers=("gpu.partition-size",),
        trait_labels=("gpu.present", "gpu.memory", "gpu.family", "gpu.compute.major", "gpu.compute.minor"),
        count_labels=("gpu.count",),
    ),
    "amd.com": Vendor(
        cards=("gpu",),
        cards_open_to_rules=("?px_nps*",),  # partitions, such as cpx_nps4
        model_labels=("gpu.product-name",),
    ),
    "gpu.intel.com": Vendor(cards_open_to_rules=("i915", "xe"), model_labels=("product",)),
    "habana.ai": Vendor(cards=("gaudi",)),
    "aws.amazon.com": Vendor(
        cards=("neuron*",), taints=("aws.amazon.com/neuron", "{resource}"), is_gpu_to_ray=False
    ),
    "google.com": Vendor(cards=("tpu",), is_gpu_to_ray=False),
    # A DRA device class that is asked for as an extended resource.
    DEVICE_CLASSES: Vendor(cards_open_to_rules=("*gpu*", "mig.nvidia.com"), taints=("{gpu}",)),
    # Flyte's own labels.
    "k8s.amazonaws.com": Vendor(model_labels=("accelerator", "gpu-partition-size")),
    "cloud.google.com": Vendor(
        model_labels=("gke-accelerator", "gke-tpu-accelerator"),
        qualifiers=(
            "gke-gpu-partition-size",
            "gke-gpu-sharing-strategy",
            "gke-max-shared-clients-per-gpu",
            "gke-tpu-topology",
        ),
        trait_labels=("gke-gpu",),
        count_labels=("gke-accelerator-count",),
    ),
    "karpenter.k8s.aws": Vendor(
        model_labels=("instance-gpu-name", "instance-accelerator-name"),
        trait_labels=(
            "instance-gpu-manufacturer",
            "instance-gpu-memory",
            "instance-accelerator-manufacturer",
        ),
        count_labels=("instance-gpu-count", "instance-accelerator-count"),
    ),
    "eks.amazonaws.com": Vendor(
        model_labels=("instance-gpu-name",),
        trait_labels=("instance-gpu-manufacturer", "instance-gpu-memory"),
        count_labels=("instance-gpu-count",),
    ),
    "karpenter.azure.com": Vendor(
        model_labels=("sku-gpu-name",),
        trait_labels=("sku-gpu-manufacturer",),
        count_labels=("sku-gpu-count",),
    ),
}
UNKNOWN_VENDOR = Vendor()

SHARES = frozenset(f"{domain}/{name}" for domain, row in VENDORS.items() for name in row.shares)
MODEL_LABELS = frozenset(f"{domain}/{key}" for domain, row in VENDORS.items() for key in row.model_labels)
QUALIFIERS = frozenset(f"{domain}/{key}" for domain, row in VENDORS.items() for key in row.qualifiers)
COUNT_LABELS = frozenset(f"{domain}/{key}" for domain, row in VENDORS.items() for key in row.count_labels)
TRAIT_LABELS = frozenset(
    {f"{domain}/{key}" for domain, row in VENDORS.items() for key in row.trait_labels}
    # AKS and node feature discovery each have one more label for the manufacturer.
    | {"kubernetes.azure.com/accelerator", "feature.node.kubernetes.io/pci-10de.present"}
)

# The KAI scheduler is asked for a part of a card by annotations of the pod, with no resource.
FRACTIONS = ("gpu-fraction", "gpu-memory")
FRACTION_COUNT = "gpu-fraction-num-devices"
FRACTION_HOLDER = "gpu-fraction-container-name"
FRACTION_MPS = "mps"
KAI_ANNOTATIONS = frozenset({*FRACTIONS, FRACTION_COUNT, FRACTION_HOLDER, FRACTION_MPS})


def domain_of(name: str) -> str:
    return name.partition("/")[0]
