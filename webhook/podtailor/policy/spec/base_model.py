"""The base of all policy models: fields are camelCase, unknown ones are errors, and null means unset."""

from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from podtailor.policy.problems import MAX_PROBLEMS


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_not_set(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        known = _field_names(cls)
        unknown = [key for key in written if key not in known][:MAX_PROBLEMS]
        given = {key: value for key, value in written.items() if key in known and value is not None}
        return given | dict.fromkeys(unknown)


@cache
def _field_names(model: type[Model]) -> frozenset[str]:
    return frozenset(map(to_camel, model.model_fields))
