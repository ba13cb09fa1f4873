"""The format of a test file: a list of cases. The editors' JSON Schema is generated from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from podtailor.kube.names import dns_label_fault
from podtailor.kube.tree import Json
from podtailor.kube.validity import MAX_INT32
from podtailor.policy.problems import Invalid, Problem
from podtailor.policy.spec.errors import problems_in
from podtailor.policy.spec.values import QuantityValue


def _whole_number_as_text(value: Any) -> Any:
    """Accept a whole number as text. Other types are refused: YAML reads `12.10` as 12.1, `no` as false."""
    return str(value) if type(value) is int else value


Text = Annotated[str, BeforeValidator(_whole_number_as_text), WithJsonSchema({"type": ["string", "integer"]})]
Phrase = Annotated[Text, Field(min_length=1)]
Amounts = dict[str, QuantityValue]


class _CaseModel(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, strict=True, defer_build=True
    )


class Resources(_CaseModel):
    """All of one container's resources. If `requests` or `limits` is left out, there must be none."""

    both: Amounts | None = Field(None, description="The requests, and the limits too.")
    requests: Amounts | None = Field(None, description="The requests.")
    limits: Amounts | None = Field(None, description="The limits.")

    @model_validator(mode="after")
    def _says_it_once(self) -> Self:
        if self.both is not None and (self.requests is not None or self.limits is not None):
            raise ValueError("has `both` beside `requests` or `limits`; keep one or the other")
        return self


class PodExpect(_CaseModel):
    """What is expected of a pod, or of the pod templates of one role."""

    resources: dict[str, Resources] = Field({}, description="By container name, its exact resources.")
    fields: dict[str, Any] = Field(
        {}, description="By a path such as spec/containers/job/image, the exact value, or null for none."
    )
    lists: dict[str, list[Any]] = Field(
        {}, description="By a path such as spec/tolerations/key, that field of every entry of the list."
    )
    fits: list[dict[str, Text]] = Field([], description="The labels of nodes that the pod selects.")
    misses: list[dict[str, Text]] = Field([], description="The labels of nodes that the pod doesn't select.")


class Expect(PodExpect):
    """What is expected of the pod or job. Unless `denied` is given, it must be allowed."""

    allowed: Literal[True] | None = Field(None, description="Expects only that the pod is allowed.")
    denied: list[Phrase] | None = Field(None, description="A denial, whose message holds each of these.")
    unchanged: bool | None = Field(None, description="True if there must be no patch, false if there must.")
    warns: list[Phrase] = Field([], description="Phrases, each of which some warning must hold.")
    roles: dict[str, PodExpect] = Field({}, description="For a job, by role or group: its pod templates.")

    @model_validator(mode="after")
    def _can_pass_and_can_fail(self) -> Self:
        given = [name for name, value in self if name != "denied" and value not in (None, [], {})]
        for role, expected in self.roles.items():
            if not any(value for _, value in expected):
                raise ValueError(f"expects nothing of the role {role}")
        if self.denied is None and not given:
            raise ValueError("expects nothing; if being admitted is enough, write `allowed: true`")
        if self.denied is not None and given:
            raise ValueError(f"has {given[0]} beside denied, but a denied pod has no result to check")
        return self


class Case(_CaseModel):
    """A pod, and the result that is expected for it."""

    name: Phrase = Field(description="What the case shows.")
    origin: str | None = Field(None, alias="from", description="A note of where it comes from.")
    offline: bool | None = Field(None, description="A note that an API server would alter or refuse the pod.")

    cluster: Json | None = Field(None, description="The spec of a ClusterTailorPolicy for this case only.")
    namespace: Json | None = Field(None, description="The spec of a TailorPolicy for this case only.")
    objects: list[Json] = Field([], description="PodTemplates, Namespaces and policies for this case only.")
    namespace_name: str | None = Field(None, description="Where the pod is created.")

    pod: Any = Field(
        None, description="A pod or job, or its file. By default, a task pod with the container `job`."
    )
    attempt: int | None = Field(None, ge=1, le=MAX_INT32, description="Flyte's attempt, counting from 1.")
    ask: dict[str, Text | None] = Field({}, description="podtailor.io/ annotations, without the prefix.")
    annotations: dict[str, Text | None] = Field({}, description="Annotations to set; null removes one.")
    labels: dict[str, Text | None] = Field({}, description="Labels to set; null removes one.")
    metadata: Json = Field({}, description="Fields that replace those of the pod's metadata.")
    spec: Json = Field({}, description="Fields that replace those of the pod's spec.")
    container: Json = Field({}, description="Fields that replace those of the primary container.")
    before: list[Json] = Field([], description="Containers to put ahead of the pod's own.")

    expect: Expect


_OWN_WORDS = {
    "greater_than_equal": "counts from 1",
    "literal_error": "can only be true; for the opposite, write `denied: []`",
    "string_too_short": "can't be empty",
    "string_type": "must be text; quote it, or for several lines start it with |",
}


def read_case(written: Json) -> Case:
    """Validate a case. Raises Invalid."""
    try:
        case = Case.model_validate(written)
    except ValidationError as error:
        raise Invalid(problems_in(error, Case, _reword)) from None
    if case.namespace_name is not None and (fault := dns_label_fault(case.namespace_name)):
        raise Invalid([Problem(("namespaceName",), fault)])
    return case


def _reword(detail: ErrorDetails) -> str | None:
    if detail["loc"] == ("namespace",):
        return "must be the spec of a TailorPolicy; the namespace's name is namespaceName"
    return _OWN_WORDS.get(detail["type"])
