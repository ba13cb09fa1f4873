import json
import re

import pytest
from markdown_it import MarkdownIt

from tests.cli.builders import cluster_policy, namespace_policy, task_pod

LARGE = {
    "description": "For joins",
    "nodeSelector": {"size": "large"},
    "containers": [
        {"name": "primary", "resources": {"requests": {"cpu": 16}}, "env": [{"name": "A", "value": "secret"}]}
    ],
}
FLEET = cluster_policy(
    platformDefaults={"cpu": "100m"},
    templates={"large": LARGE, "hidden": {}, "shared": {}},
    accelerators={
        "h100": {"extends": "h100", "maxCount": 8, "perGpu": {"cpu": 24}, "description": "80 GB"},
        "dra": {"claimTemplate": "one-h100"},
    },
    guardrails={"maxResources": {"gpu": 8, "cpu": 64}, "allowedFields": ["spec.hostAliases"]},
)
TEAM = namespace_policy(
    namespace="ml",
    templates={"shared": {"description": "Ours"}},
    guardrails={
        "allowedTemplates": ["large", "sh*"],
        "allowedAccelerators": ["h100", "dra"],
        "maxResources": {"gpu": 2, "cpu": 128},
        "maxActiveDeadlineSeconds": 3600,
        "deniedFields": ["spec.affinity"],
    },
)


def test_it_lists_what_a_pod_would_be_allowed_and_nothing_else(podtailor, write):
    flags = ["--config", write("p.yaml", FLEET, TEAM), "--preset", "gke", "-n", "ml"]
    offer = json.loads(podtailor("catalog", *flags, "-o", "json").stdout)
    listed = {
        what: {each["name"]: each for each in offer[f"{what}s"]} for what in ("template", "accelerator")
    }
    for what, names in (
        ("template", FLEET["spec"]["templates"]),
        ("accelerator", ["h100", "dra", "l4"]),
    ):
        for name in names:
            status = podtailor("mutate", write("pod.yaml", task_pod(ask={what: name})), *flags).exit_code
            assert (status == 0) == (name in listed[what]), name

    assert offer["platformDefaults"] == {"cpu": "100m"}
    assert listed["template"]["shared"]["description"] == "Ours"
    assert listed["template"]["shared"]["origin"].startswith("TailorPolicy/team@")
    assert "nvidia-h100-80gb" in listed["accelerator"]["h100"]["placement"]
    assert (listed["accelerator"]["dra"]["resource"], listed["accelerator"]["dra"]["claimTemplate"]) == (
        None,
        "one-h100",
    )
    caps = {cap["name"]: cap["max"] for cap in offer["caps"]}
    assert caps == {"gpu": "2", "cpu": "64", "activeDeadlineSeconds": "3600"}
    opened = {field["path"] for field in offer["openFields"]}
    assert opened & {"spec.hostAliases", "spec.nodeSelector", "spec.affinity"} == {
        "spec.hostAliases",
        "spec.nodeSelector",
    }


def test_the_text_fits_80_columns_and_shows_no_env_value(podtailor, write):
    shown = podtailor("catalog", "--config", write("p.yaml", FLEET), "--preset", "gke").stdout
    assert "large For joins cpu 16; on size=large; sets env" in " ".join(shown.split())
    assert "secret" not in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_a_description_stays_text_in_markdown(podtailor, write):
    words = "a | b \\| *c* _d_ `e` ~~f~~ <script>g</script> [h](http://i) ![j](k) &amp;\n\n# l\n- m \\"
    policy = cluster_policy(templates={"t": {"description": words}})
    page = podtailor("catalog", "--config", write("p.yaml", policy), "-o", "markdown").stdout
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(page)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert " ".join(words.split()) in [child.content for child in inline]
    assert "://" not in page.replace("\\:", "")


def test_without_a_source_it_says_which_there_are(podtailor):
    result = podtailor("catalog")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--live, --config, --values or --preset" in result.stderr


SCOPED = [
    cluster_policy("all", templates={"small": {}}),
    cluster_policy("production", domains=["production"], guardrails={"maxResources": {"memory": "16Gi"}}),
    cluster_policy("speech", projects=["speech"], templates={"audio": {}}),
    cluster_policy("vision", projects=["vis*"], templates={"large": {}}),
]


@pytest.mark.parametrize(
    ("flags", "templates", "caps", "left_out"),
    [
        ([], ["small"], [], ["production", "speech", "vision"]),
        (["--project", "vision"], ["large", "small"], [], ["production"]),
        (["--project", "vision", "--domain", "production"], ["large", "small"], ["16Gi"], []),
        (["--project", "other", "--domain", "staging"], ["small"], [], []),
    ],
)
def test_it_goes_by_project_and_domain_and_names_what_it_left_out(
    podtailor, write, flags, templates, caps, left_out
):
    flags = ["--config", write("p.yaml", *SCOPED), *flags]
    offer = json.loads(podtailor("catalog", *flags, "-o", "json").stdout)
    assert [each["name"] for each in offer["templates"]] == templates
    assert [each["max"] for each in offer["caps"]] == caps
    assert [re.split("[/@]", each["origin"])[1] for each in offer["leftOut"]] == left_out
    for form in ("text", "markdown"):
        shown = podtailor("catalog", *flags, "-o", form).stdout
        assert ("selects domains production" in shown) == ("production" in left_out)


@pytest.mark.parametrize(
    ("flags", "status"), [([], 1), (["--project", "vision"], 1), (["--project", "speech"], 0)]
)
def test_a_dangling_extends_fails_it_wherever_a_pod_could_meet_it(podtailor, write, flags, status):
    broken = cluster_policy(projects=["vision"], accelerators={"a100": {"extends": "a1OO"}})
    result = podtailor("catalog", "--config", write("p.yaml", broken), "-o", "json", *flags)
    offer = json.loads(result.stdout)
    assert (result.exit_code, len(offer["problems"]), offer["accelerators"]) == (status, status, [])
    assert ("a1OO" in result.stderr) == bool(status)


@pytest.mark.parametrize(("value", "warning"), [(None, "has not opted in"), ("audit", "is only audited")])
def test_it_warns_of_a_namespace_whose_pods_are_not_tailored(podtailor, write, value, warning):
    def warnings(value):
        metadata = {"name": "ml", "labels": {"podtailor.io/enabled": value} if value else {}}
        write("p.yaml", {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return podtailor("catalog", "--config", "p.yaml", "-n", "ml").stderr

    assert warning in warnings(value)
    assert warnings("true") == ""
