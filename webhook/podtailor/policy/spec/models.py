"""The spec of TailorPolicy and ClusterTailorPolicy. The CRDs and JSON Schemas are generated from it."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from podtailor.kube.placement import Placement
from podtailor.kube.quantity import Quantity
from podtailor.kube.validity import MAX_INT32
from podtailor.policy.devices.gpus import BUILT_IN_GPUS
from podtailor.policy.fragments.schema_reader import NONE
from podtailor.policy.spec.base_model import Model
from podtailor.policy.spec.rule_models import Rule
from podtailor.policy.spec.values import (
    ENTRY,
    AcceleratorResource,
    FieldPath,
    FragmentValue,
    Glob,
    GpuAlias,
    GpuResource,
    LabelKey,
    Name,
    ObjectName,
    PlatformDefaults,
    ResourceAmounts,
    SelectorValue,
    ShareResource,
    TemplateValue,
)


class Gpu(Model):
    """How GPUs are named and tolerated."""

    resource: GpuResource | None = Field(
        None, description="What a bare `gpu` means: nvidia.com/gpu if unset."
    )
    aliases: list[GpuAlias] | None = Field(None, description="More resource names to rewrite to `resource`.")
    model_labels: list[LabelKey] | None = Field(
        None, description="Node labels that name a GPU model, beside the built-in ones."
    )
    shares: list[ShareResource] | None = Field(
        None, description="Resources that ask for a share of a card, beside the built-in ones."
    )
    claim_templates: list[Glob] | None = Field(
        None, description="Globs of the ResourceClaimTemplates whose claims are GPUs."
    )
    tolerate: bool | None = Field(
        None, description="Whether pods with a GPU tolerate that GPU's taint. True if unset."
    )
    hide_from_other_containers: bool | None = Field(
        None,
        description="Sets NVIDIA_VISIBLE_DEVICES=void where there is no GPU and no claim. False if unset.",
    )


class Accelerator(Model):
    """A kind of GPU that authors ask for by name."""

    description: str | None = Field(None, description="Shown by `podtailor catalog`.")
    extends: str | None = Field(
        None, min_length=1, description="The accelerator to start from. Fields given here replace its own."
    )
    resource: AcceleratorResource | None = Field(
        None, description="The resource to count: gpu.resource if unset, `none` if the fragment asks for it."
    )
    claim_template: ObjectName | None = Field(
        None,
        description="A ResourceClaimTemplate for one device. Each GPU is a claim, in place of a resource.",
    )
    max_count: int | None = Field(None, ge=1, description="The most that one task may ask for.")
    per_gpu: ResourceAmounts | None = Field(
        None, description="Resources offered for each GPU, where the task has chosen none of its own."
    )
    fragment: FragmentValue | None = Field(None, description="Merged over the pod: usually its placement.")

    @field_validator("per_gpu")
    @classmethod
    def _has_no_gpus(cls, amounts: dict[str, Quantity]) -> dict[str, Quantity]:
        if any(BUILT_IN_GPUS.is_gpu(BUILT_IN_GPUS.proper_name(name)) for name in amounts):
            raise ValueError("can't hold a GPU; it lists what comes with each GPU")
        return amounts

    @property
    def placement(self) -> Placement | None:
        return self.fragment.placement if self.fragment else None

    def counted_resource(self, default: str) -> str | None:
        """Return the resource that counts its GPUs, or None if a claim or its fragment asks for them."""
        return None if self.claim_template or self.resource == NONE else self.resource or default


class Guardrails(Model):
    """Limits on what annotations may do. Every policy's guardrails must hold."""

    allowed_templates: list[Glob] | None = Field(
        None, description="Globs of the templates that pods may name. All, if unset."
    )
    allowed_accelerators: list[Glob] | None = Field(
        None, description="Globs of the accelerators that pods may name. All, if unset."
    )
    denied_fields: list[FieldPath] | None = Field(
        None, description="Dotted paths that the `override` annotation may not change. Beats allowedFields."
    )
    max_resources: ResourceAmounts | None = Field(
        None, description="Caps the pod's total requests and total limits, by resource name or glob."
    )
    max_active_deadline_seconds: int | None = Field(
        None,
        ge=1,
        le=MAX_INT32,
        description="Lowers a longer activeDeadlineSeconds, and fills in a missing one.",
    )


class ClusterGuardrails(Guardrails):
    """Limits on what annotations may do. Every policy's guardrails must hold."""

    allowed_fields: list[FieldPath] | None = Field(
        None, description="Dotted paths that the `override` annotation may change, beside the built-in ones."
    )
    size_operator_pods: bool | None = Field(
        None, description="Lets annotations resize the pods of Ray, Spark and other operators."
    )


class PolicySpec(Model):
    """How podtailor shapes the task pods of one namespace."""

    mode: Literal["Apply", "Audit"] = Field(
        "Apply", description="Audit reports what the policy would change or deny, and does neither."
    )
    projects: list[Glob] | None = Field(
        None, description="Globs of the label `project`. The policy selects all projects if unset or empty."
    )
    domains: list[Glob] | None = Field(
        None, description="Globs of the label `domain`. The policy selects all domains if unset or empty."
    )
    substitute: bool | None = Field(
        None,
        description="Replaces ${pod.namespace} and ${pod.labels.KEY} in label, annotation and env values.",
    )
    platform_defaults: PlatformDefaults | None = Field(
        None, description="Flyte's task_resources.defaults. A pod's values that equal them count as unchosen."
    )
    templates: dict[Name, TemplateValue] | None = Field(
        None, description="Fragments that pods name in the `template` and `override-template` annotations."
    )
    rules: list[Annotated[Rule, ENTRY]] | None = Field(
        None, description="Fragments for every pod that matches, in order."
    )
    gpu: Gpu | None = Field(None, description="How GPUs are named and tolerated.")
    accelerators: dict[Name, Annotated[Accelerator, ENTRY]] | None = Field(
        None, description="Kinds of GPU that pods name in the `accelerator` annotation."
    )
    guardrails: Guardrails | None = Field(None, description="Limits on what annotations may do.")


class ClusterPolicySpec(PolicySpec):
    """How podtailor shapes the task pods of the namespaces that it selects."""

    namespaces: list[Glob] | None = Field(
        None, description="Globs of namespace names. All, if unset or empty."
    )
    namespace_selector: SelectorValue = Field(
        (), description="Selects namespaces by their labels. With `namespaces`, both must match."
    )
    guardrails: ClusterGuardrails | None = Field(None, description="Limits on what annotations may do.")
