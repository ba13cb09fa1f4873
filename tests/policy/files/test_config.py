import json

import pytest
import yaml

from podtailor.policy.files.config import load_config
from podtailor.policy.problems import InputError

POLICY = """\
apiVersion: podtailor.io/v1alpha1
kind: TailorPolicy
metadata:
  name: team
spec:
  templates:
    large: {nodeSelector: {size: large}}
"""
AS_JSON = json.dumps(yaml.safe_load(POLICY), indent="\t")
POD = "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: a}]}\n"
CASES = "- {name: a case, expect: {allowed: true}}\n"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(contents):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.mark.parametrize(
    "content",
    [
        POLICY,
        f"---\n# a comment\n---\n{POLICY}...\n",
        POLICY.replace("\n", "\r\n").encode("utf-8-sig"),
        POLICY.encode("utf-16"),
        AS_JSON,
        AS_JSON.encode("utf-8-sig"),
        f"[{AS_JSON}]",
        f'{{"apiVersion": "v1", "kind": "List", "items": [{AS_JSON}]}}',
    ],
    ids=["yaml", "markers", "windows", "powershell", "json", "json-bom", "array", "list"],
)
def test_a_policy_is_read_however_it_was_saved(files, content):
    files({"p.yaml": content})
    template = load_config(["p.yaml"]).catalog.settings("default").template("large")
    assert template.over.fragment.placement.selector == {"size": "large"}


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (f"```yaml\n{POLICY}```\n", 1, "Markdown fence"),
        (POLICY.replace("  name", "\tname"), 4, "not tabs"),
        (POLICY.replace("apiVersion: ", "apiVersion:\xa0"), 2, "no-break spaces"),
        ('// ours\n{"kind": "List"}\n', 2, "JSON has no comments"),
        ('{"kind": "List"}\n{"kind": "List"}\n', 2, "jq -s"),
        (POLICY + POLICY, 8, "--- between objects"),
        (f"{POLICY}---\n{POLICY}", 12, "duplicate of the one at p.yaml:1"),
        (POLICY.replace("TailorPolicy", "TailorPolicies"), 2, "did you mean TailorPolicy?"),
        (POLICY.replace("  templates", "templates"), 6, "check its indentation"),
        (POLICY.replace("size: large", "spot: yes"), 7, "quote it"),
        (POLICY.replace("kind: TailorPolicy\n", ""), 1, "has no `kind`"),
        (POLICY.replace("team", "équipe").encode("latin-1"), 1, "save it as UTF-8"),
        (POD, 1, "holds a Pod, and none of the kinds"),
        (CASES, 1, "holds a test case, and none of the kinds"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_the_line_and_the_cause(files, content, line, cause):
    files({"p.yaml": content})
    with pytest.raises(InputError) as raised:
        load_config(["p.yaml"])
    [error] = str(raised.value).splitlines()
    assert error.startswith(f"p.yaml:{line}: ")
    assert cause in error


def test_a_folder_is_read_to_any_depth_but_for_pods_cases_and_hidden_files(files):
    files(
        {
            "c/deep/p.yml": POLICY,
            "c/..data/p.yml": POLICY,
            "c/pod.yaml": POD,
            "c/t.yaml": CASES,
            "c/a.md": "*",
        }
    )
    assert [document.locate() for document in load_config(["c"]).documents] == ["c/deep/p.yml:1"]


def test_a_file_that_two_paths_reach_is_no_duplicate(files):
    files({"c/p.yaml": POLICY})
    assert len(load_config(["c", "c/p.yaml", "./c"]).documents) == 1


def test_an_object_with_no_namespace_goes_to_the_one_given(files):
    files({"p.yaml": POLICY})
    catalog = load_config(["p.yaml"], namespace="ml").catalog
    assert catalog.settings("ml").template("large")
    assert not catalog.settings("default").template("large")


def test_loading_reports_the_errors_of_every_file_at_once(files):
    files({"a.yaml": "[", "b.yaml": "just words"})
    with pytest.raises(InputError, match=r"(?s)a\.yaml:2: .*b\.yaml:1: .*absent\.yaml: No such file"):
        load_config(["a.yaml", "b.yaml", "absent.yaml"])


def test_a_folder_with_nothing_to_read_is_an_error(files):
    files({"c/notes.txt": "soon"})
    with pytest.raises(InputError, match="the folder has no"):
        load_config(["c"])
