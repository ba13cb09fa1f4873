"""`--values` and `--preset` give the policies that the chart mounts."""

import pytest
import yaml

from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import Config
from podtailor.policy.files.presets import preset_names, read_chart_config
from podtailor.policy.problems import InputError
from tests.support.helm import CHART, RELEASE, helm
from tests.support.tools import require


@pytest.fixture
def files(tmp_path):
    def write(*texts):
        paths = [tmp_path / f"{number}.yaml" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return paths

    return write


@pytest.mark.parametrize(
    "texts",
    [
        [""],
        [f"presets: {preset_names()}\nsharedNamespace: flyte\nreplicas: 3"],
        ["policy: {platformDefaults: {cpu: 2, memory: null}, templates: {a: {nodeSelector: {a: b}}}}"],
        [
            "presets: [gke]\npolicy: {rules: [{name: a}], templates: {a: {nodeSelector: {a: b, c: d}}}}",
            "presets: [aks]\npolicy: {rules: [{name: b}], templates: {a: {nodeSelector: {a: e}}}}",
        ],
    ],
)
def test_values_give_the_same_policies_as_helm(files, texts):
    require("helm")
    paths = files(*texts)
    rendered = helm("template", RELEASE, CHART, *(f"--values={path}" for path in paths))
    [mounted] = [
        each["data"] for each in yaml.safe_load_all(rendered) if each and each["kind"] == "ConfigMap"
    ]
    chart = read_chart_config(paths)
    assert {each.value["metadata"]["name"]: each.value for each in chart.documents} == {
        policy["metadata"]["name"]: policy for policy in map(yaml.safe_load, mounted.values())
    }
    assert (f"--shared-namespace={chart.shared_namespace}" in rendered) == ("shared" in texts[0])


def test_a_preset_that_is_named_twice_is_read_once_and_alone_brings_no_defaults(files):
    assert len(read_chart_config(files("presets: [gke]"), ["gke", "gke"]).documents) == 2
    assert len(read_chart_config([], ["gke"]).documents) == 1


def test_a_mistake_in_the_policy_is_located_in_the_file_that_has_it(files):
    config = Config(Catalog())
    paths = files("replicas: 2\npolicy:\n  gpu: {}\n  rulez: []", "policy: {gpu: {tolerate: false}}")
    config.add(read_chart_config(paths).documents[0])
    assert list(map(str, config.errors)) == [
        f"{paths[0]}:4: policy.rulez: is not a field; did you mean rules?"
    ]


def test_the_values_of_a_chart_that_depends_on_ours_are_found(files):
    assert read_chart_config(files("other: {}\npodtailor: {sharedNamespace: a}")).shared_namespace == "a"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\npresets: [gk]", r":2: presets\[0\]: there is no preset 'gk'; did you mean gke"),
        ("presets: gke", "presets: must be a list"),
        ("preset: [gke]", "did you mean presets"),
        ("policies: {}", "did you mean policy"),
        ("policy: []", "policy: must be a mapping"),
        ("sharedNamespace: A_b", "sharedNamespace: "),
        ("kind: TailorPolicy", "pass it with --config"),
        ("a: 1\n---\nb: 2", ":3: the chart's values must be one mapping"),
    ],
)
def test_values_that_would_be_misread_are_refused(files, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_chart_config(files(text))


def test_no_other_value_of_the_chart_is_taken_for_a_slip():
    assert len(read_chart_config([CHART / "values.yaml"]).documents) == 1
