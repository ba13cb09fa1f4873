"""A layer is a fragment, its rank among the others, and where it was written."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from operator import attrgetter
from typing import NamedTuple

from podtailor.policy.fragments.fragment import Fragment


class Rank(IntEnum):
    """Precedence, lowest first."""

    UNCHOSEN = auto()
    RULE_DEFAULTS = auto()
    TEMPLATE = auto()
    PER_GPU = auto()
    POD = auto()
    RULE_OVERRIDE = auto()
    OVERRIDE_TEMPLATE = auto()
    ACCELERATOR = auto()
    OVERRIDE = auto()
    SIZE = auto()
    HISTORY = auto()
    GROWTH = auto()
    ENFORCE = auto()
    DEADLINE = auto()
    BUILT_IN = auto()  # podtailor's own repairs, and what follows from the other layers


class Origin(NamedTuple):
    """One version of a policy or PodTemplate."""

    kind: str
    name: str
    version: str  # a policy's generation, or else a digest of the content

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}@{self.version}"


class LayerKind(StrEnum):
    """What a layer is. Each value starts the layer's name, in messages and in the record."""

    UNCHOSEN = "unchosen default"
    POD = "pod"
    RULE = "rule"
    TEMPLATE = "template"
    OVERRIDE_TEMPLATE = "override-template"
    ACCELERATOR = "accelerator"
    PER_GPU = "perGpu of accelerator"
    BUILT_IN = "built-in"
    ANNOTATION = ""  # its subject is the annotation's key, which says enough


class LayerId(NamedTuple):
    """Identifies a layer, as in `override-template large (TailorPolicy/sizes@3)`."""

    kind: LayerKind
    subject: str = ""
    origin: Origin | None = None

    @property
    def title(self) -> str:
        """The name without the origin."""
        return f"{self.kind} {self.subject}" if self.kind and self.subject else self.kind + self.subject

    def __str__(self) -> str:
        return f"{self.title} ({self.origin})" if self.origin else self.title


@dataclass(frozen=True, slots=True, eq=False)
class Layer:
    rank: Rank
    id: LayerId
    fragment: Fragment = field(default_factory=Fragment)
    name: str = field(init=False)  # `id` as text, which every record needs
    is_under_pod: bool = field(init=False)
    is_enforced: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", str(self.id))
        object.__setattr__(self, "is_under_pod", Rank.UNCHOSEN < self.rank < Rank.POD)
        object.__setattr__(self, "is_enforced", self.rank is Rank.ENFORCE)

    @property
    def is_rule(self) -> bool:
        return self.id.kind is LayerKind.RULE


UNCHOSEN = Layer(Rank.UNCHOSEN, LayerId(LayerKind.UNCHOSEN))
POD = Layer(Rank.POD, LayerId(LayerKind.POD))


def built_in(what: str, origin: Origin | None = None) -> Layer:
    return Layer(Rank.BUILT_IN, LayerId(LayerKind.BUILT_IN, what, origin))


def consequence_of(layer: Layer) -> Layer:
    """Return a built-in layer for side effects of `layer`, so that guardrails don't blame them on it."""
    return built_in(f"consequence of {layer.id.title}", layer.id.origin)


def from_annotation(source: str) -> LayerId:
    return LayerId(LayerKind.ANNOTATION, source)


_rank_of = attrgetter("rank")


def in_order(layers: Iterable[Layer]) -> list[Layer]:
    """Return the layers, lowest rank first. Layers of one rank keep their order."""
    return sorted(layers, key=_rank_of)
