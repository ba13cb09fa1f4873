"""The table of a pod's fields, and the merge keys, against their sources."""

import pytest

from podtailor.kube.schema import STRUCTS
from podtailor.kube.validity import FIELD_CHECKS, STRUCT_CHECKS
from podtailor.policy.fragments.merge_rules import IDENTITIES
from tools import pod_schema


def test_the_generated_table_has_not_drifted():
    assert pod_schema.FILE.read_text() == pod_schema.render(), "run `make generate`"


def test_the_tables_of_checks_and_merge_rules_name_real_fields():
    assert STRUCT_CHECKS.keys() | IDENTITIES.keys() <= STRUCTS.keys()
    for kind, checks in FIELD_CHECKS.items():
        assert checks.keys() <= STRUCTS[kind]["fields"].keys(), kind


@pytest.fixture(scope="module")
def served(api):
    """(struct, field) → its schema, for each of our fields that the real API server describes."""
    schemas = api.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]
    return {
        (kind, name): field
        for kind, struct in STRUCTS.items()
        for name, field in schemas.get(f"io.k8s.api.core.v1.{kind}", {}).get("properties", {}).items()
        if name in struct["fields"]
    }


def test_quantities_are_where_the_api_server_has_them(served):
    theirs = {key for key, field in served.items() if "resource.Quantity" in str(field)}
    assert theirs == {
        (kind, name) for kind, name in served if STRUCTS[kind]["fields"][name].endswith("quantity")
    }
    assert theirs


def test_each_list_with_a_key_in_the_api_servers_schema_is_merged_by_that_key(served):
    keyed = {
        STRUCTS[kind]["fields"][name][2:]: field["x-kubernetes-list-map-keys"]
        for (kind, name), field in served.items()
        if "x-kubernetes-list-map-keys" in field and "ontainers" not in name
    }
    assert len(keyed) > 8
    # Validation lets a container use one claim for several requests, though the schema's key doesn't.
    keyed["ResourceClaim"].append("request")
    for kind, keys in keyed.items():
        entry = dict.fromkeys(STRUCTS[kind]["fields"], "a")
        identify = IDENTITIES[kind]
        assert {name for name in entry if identify(entry | {name: "b"}) != identify(entry)} == set(keys), kind
