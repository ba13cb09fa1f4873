"""Writes the JSON Schemas for editors, from the models and the pod schema. `make generate` runs this."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from podtailor.cli.test.format import Case
from podtailor.kube.schema import STRUCTS
from podtailor.policy.annotations.keys import AUTHOR_KEYS
from podtailor.policy.catalog.objects import API_VERSION, CLUSTER_POLICY, NAMESPACE_POLICY, POLICY_SPECS

FOLDER = Path(__file__).parents[1] / "docs/schemas"
DIALECT = "http://json-schema.org/draft-07/schema#"  # the newest that every YAML editor knows

SCALARS = {
    "any": {},
    "boolean": {"type": "boolean"},
    "int-or-string": {"type": ["integer", "string"]},
    "integer": {"type": "integer"},
    "quantity": {"type": ["string", "number"]},
    "string": {"type": "string"},
}
FREE_FORM = "x-kubernetes-preserve-unknown-fields"  # how the models mark a fragment


def ref(name):
    return {"$ref": f"#/definitions/{name}"}


def closed(properties, required=()):
    schema = {"type": "object", "additionalProperties": False, "properties": properties}
    return schema | ({"required": list(required)} if required else {})


def of_type(kind, definitions):
    """Return the schema of a type in pod_schema.json, and add the structs that it needs to `definitions`."""
    if kind.startswith("[]"):
        return {"type": "array", "items": of_type(kind[2:], definitions)}
    if kind.startswith("{}"):
        return {"type": "object", "additionalProperties": of_type(kind[2:], definitions)}
    if kind in SCALARS:
        return SCALARS[kind]
    if kind not in definitions:
        definitions[kind] = closed(fields_of(kind, definitions), STRUCTS[kind]["required"])
    return ref(kind)


def fields_of(kind, definitions):
    return {name: of_type(field, definitions) for name, field in STRUCTS[kind]["fields"].items()}


def fragment_definitions():
    definitions = {}
    keys = of_type("[]string", definitions)
    remove = closed({"nodeLabels": keys, "tolerations": keys}) | {
        "description": "Drops lower layers' constraints and tolerations on these keys."
    }
    texts = of_type("{}string", definitions)
    definitions["FragmentSpec"] = closed(fields_of("PodSpec", definitions) | {"remove": remove})
    metadata = closed({"labels": texts, "annotations": texts})
    # A fragment is a bare pod spec, or has `metadata` and `spec`. With anyOf in place of if/else, an editor
    # would report each mistake twice, once for each form.
    whole = {"metadata": metadata, "spec": ref("FragmentSpec"), "remove": remove}
    is_whole = {"anyOf": [{"required": ["metadata"]}, {"required": ["spec"]}]}
    definitions["Fragment"] = {"if": is_whole, "then": closed(whole), "else": ref("FragmentSpec")}
    description = {"description": SCALARS["string"]}
    bare = closed(definitions["FragmentSpec"]["properties"] | description)
    definitions["Template"] = {"if": is_whole, "then": closed(whole | description), "else": bare}
    return definitions


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        return False

    def default_schema(self, schema):
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema):
        """Give an optional field its plain type. Allow null only in annotation values, where it is used."""
        inner = self.generate_inner(schema["schema"])
        is_text = inner.get("type") == ["string", "integer"]
        return {"type": [*inner["type"], "null"]} if is_text else inner


def with_fragments(schema):
    if isinstance(schema, list):
        return list(map(with_fragments, schema))
    if not isinstance(schema, dict):
        return schema
    if schema.get(FREE_FORM):
        name = "Template" if "properties" in schema else "Fragment"  # only a template has a description
        return {key: schema[key] for key in schema.keys() & {"description"}} | {"allOf": [ref(name)]}
    return {key: with_fragments(value) for key, value in schema.items()}


def of_model(model, definitions):
    schema = model.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_ForEditors)
    schema = with_fragments(schema)
    for name, definition in schema.pop("$defs", {}).items():
        assert definitions.setdefault(name, definition) == definition, f"two types are named {name}"
    return schema


def policy_schema(kind):
    definitions = fragment_definitions()
    properties = {
        "apiVersion": {"const": API_VERSION},
        "kind": {"const": kind},
        "metadata": closed(fields_of("ObjectMeta", definitions), ["name"]),
        "spec": of_model(POLICY_SPECS[kind], definitions),
        "status": {"type": "object"},
    }
    return {"title": kind, **closed(properties, ["apiVersion", "kind", "metadata"])}, definitions


def cases_schema():
    definitions = fragment_definitions()
    case = of_model(Case, definitions)
    fields = case["properties"]
    for key, kind in (("cluster", CLUSTER_POLICY), ("namespace", NAMESPACE_POLICY)):
        fields[key] = of_model(POLICY_SPECS[kind], definitions) | {"description": fields[key]["description"]}
    fields["pod"]["type"] = ["string", "object"]
    # The known keys are offered, but others are allowed, since a case may be about a misspelt annotation.
    fields["ask"]["properties"] = dict.fromkeys(
        [*AUTHOR_KEYS, "failures"], fields["ask"]["additionalProperties"]
    )
    definitions["Expect"]["minProperties"] = 1
    return {"title": "Cases for podtailor test", "type": "array", "items": case}, definitions


def as_text(schema, definitions):
    """Return JSON with one definition on each line, which keeps both the file and its diffs small."""
    head = json.dumps({"$schema": DIALECT, "$comment": "Generated by `make generate`.", **schema})
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(definitions[name])}" for name in sorted(definitions))
    return f'{head[:-1]},\n"definitions": {{\n{lines}\n}}}}\n'


def files():
    policies = {FOLDER / f"{kind.lower()}.json": as_text(*policy_schema(kind)) for kind in POLICY_SPECS}
    return policies | {FOLDER / "test-cases.json": as_text(*cases_schema())}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in files().items():
        path.write_text(text)
