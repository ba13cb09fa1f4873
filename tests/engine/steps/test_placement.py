"""Placement's edges. Its algebra is tested against brute force in test_properties.py."""

import pytest

from podtailor.kube.placement import TERMS_PATH
from podtailor.kube.tree import dig, put
from tests.engine.builders import cluster_policy, decide, denial, policy, tailored, task_pod, terms


def rules(**parts):
    return policy({"rules": [{"name": part, part: fragment} for part, fragment in parts.items()]})


def with_terms(*written):
    return put({}, TERMS_PATH, list(written))["spec"]


def test_a_selector_replaces_a_term_on_its_key_and_an_emptied_term_matches_every_node():
    spec = tailored(task_pod({"override": {"nodeSelector": {"a": "2"}}}, spec=terms({"a": "1"}, {"b": "1"})))[
        "spec"
    ]
    assert (spec["nodeSelector"], spec.get("affinity")) == ({"a": "2"}, None)


def test_defaults_give_way_to_enforce_only_where_they_contradict_it():
    enforced = {"nodeSelector": {"pool": "batch"}} | terms({"zone": ("NotIn", ["c"])})
    pod = tailored(
        task_pod(), rules(defaults={"nodeSelector": {"pool": "web", "zone": "a"}}, enforce=enforced)
    )
    assert pod["spec"]["nodeSelector"] == {"pool": "batch", "zone": "a"}


def test_enforce_drops_the_terms_that_it_makes_impossible():
    pod = tailored(task_pod(spec=terms({"a": "1"}, {"a": "2"})), rules(enforce={"nodeSelector": {"a": "2"}}))
    assert pod["spec"]["affinity"] == terms({"a": "2"})["affinity"]


def test_a_contradiction_names_both_sides_and_only_the_keys_at_fault():
    pod = task_pod({"override": terms({"pool": "web", "zone": "a"})})
    message = denial(pod, rules(enforce={"nodeSelector": {"pool": "batch", "disk": "ssd"}}))
    assert message == (
        "no node could match: podtailor.io/override requires pool In [web], and "
        "rule enforce enforce (TailorPolicy/local@1) requires pool=batch; change or remove one"
    )


def test_a_namespace_cannot_remove_what_the_cluster_enforces():
    cluster = cluster_policy({"rules": [{"name": "c", "enforce": {"nodeSelector": {"pool": "a"}}}]})
    removal = {"remove": {"nodeLabels": ["pool"]}}
    pod = tailored(task_pod({"override": removal}), cluster, rules(enforce=removal))
    assert pod["spec"]["nodeSelector"] == {"pool": "a"}
    assert "ClusterTailorPolicy/fleet" in denial(
        task_pod(), cluster, rules(enforce={"nodeSelector": {"pool": "b"}})
    )


def test_terms_that_differ_only_in_order_are_left():
    own = terms({"a": ("In", ["1", "2"]), "b": "1"}, {"c": "1"})
    restated = terms({"c": "1"}, {"b": "1", "a": ("In", ["2", "1"])})
    assert not decide(task_pod({"override": restated}, spec=own)).patch


def test_a_term_that_arrives_empty_matches_no_node():
    ask = {"override": {"nodeSelector": {"a": "1"}}}
    assert "no node could match" in denial(task_pod(ask, spec=with_terms({})))
    [real] = dig({"spec": terms({"b": "1"})}, TERMS_PATH)
    assert dig(tailored(task_pod(ask, spec=with_terms({}, real))), TERMS_PATH) == [real]


def test_an_impossible_placement_that_nothing_changes_is_not_judged():
    assert not decide(task_pod(spec=with_terms({}))).problems


def test_match_fields_are_carried_along():
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    [wanted] = dig({"spec": terms({"a": "1"})}, TERMS_PATH)
    pod = tailored(task_pod({"override": terms({"a": "1"})}, spec=with_terms(by_name)))
    assert dig(pod, TERMS_PATH) == [wanted | by_name]


@pytest.mark.parametrize("part", ["defaults", "override", "enforce"])
def test_a_long_list_of_nodes_by_name_can_be_admitted_again(part):
    [labelled] = dig({"spec": terms({"disk": "ssd"})}, TERMS_PATH)
    by_name = [{"key": "metadata.name", "operator": "In", "values": [f"n{number}"]} for number in range(9)]
    listed = with_terms(*(labelled | {"matchFields": [field]} for field in by_name))
    assert len(dig(tailored(task_pod(spec=terms({"zone": "a"})), rules(**{part: listed})), TERMS_PATH)) == 9


def test_a_key_that_vanishes_lets_a_lower_layers_back_in_at_once():
    pod = task_pod(spec=terms({"a": "1", "zone": "x"}, {"a": "2"}))
    result = tailored(
        pod, rules(defaults={"nodeSelector": {"zone": "y"}}, enforce={"nodeSelector": {"a": "2"}})
    )
    assert result["spec"]["nodeSelector"] == {"a": "2", "zone": "y"}


def test_64_terms_pass_twice_and_65_are_refused():
    def alternatives(key, count):
        return terms(*({key: str(number)} for number in range(count)))

    pod = tailored(task_pod(spec=alternatives("a", 8)), rules(enforce=alternatives("b", 8)))
    assert len(dig(pod, TERMS_PATH)) == 64
    assert "65 terms, and the limit is 64" in denial(
        task_pod({"override": alternatives("a", 5)}, spec=alternatives("b", 13))
    )


def test_rules_see_the_labels_that_the_authors_layers_leave():
    rule = {
        "name": "r",
        "when": {"podSelector": {"matchLabels": {"tier": "gold"}}},
        "defaults": {"hostname": "h"},
    }
    pod = task_pod({"override": {"metadata": {"labels": {"tier": "gold"}}}}, labels={"tier": "tin"})
    assert tailored(pod, policy({"rules": [rule]}))["spec"]["hostname"] == "h"


def test_a_rule_that_would_trigger_another_is_denied():
    labelling = {"name": "first", "defaults": {"metadata": {"labels": {"tier": "gold"}}}}
    triggered = {"name": "second", "when": {"podSelector": {"matchLabels": {"tier": "gold"}}}}
    assert "rule second" in denial(task_pod(), policy({"rules": [labelling, triggered]}))


def test_a_qualifier_that_goes_with_its_model_is_in_the_ledger():
    model, size = "cloud.google.com/gke-accelerator", "cloud.google.com/gke-gpu-partition-size"
    fleet = cluster_policy({"accelerators": {"l4": {"fragment": {"nodeSelector": {model: "l4"}}}}})
    pod = task_pod({"accelerator": "l4"}, spec=terms({model: "a100", size: "1g.5gb"}))
    [field] = [field for path, field in decide(pod, fleet).fields.items() if size in str(path[-1])]
    assert (field.value, "l4" in field.layer.name) == (None, True)


def test_a_new_selector_leaves_tidy_terms_as_they_were_written():
    written = terms({"zone": ("In", ["b", "a"]), "disk": "ssd"})
    result = tailored(task_pod({"override": {"nodeSelector": {"pool": "a"}}}, spec=written))
    assert result["spec"]["affinity"] == written["affinity"]
