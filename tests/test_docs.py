"""The reference's examples run, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from podtailor.cli.main import main
from podtailor.policy.annotations.keys import AUTHOR_KEYS
from podtailor.policy.devices.vendors import VENDORS
from podtailor.policy.spec.models import Accelerator, ClusterGuardrails, ClusterPolicySpec, Gpu
from podtailor.policy.spec.rule_models import Rule, When

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *ROOT.glob("[a-z]*/README.md"),
    *ROOT.glob("charts/*/README.md"),
    *sorted(ROOT.glob("docs/**/*.md")),
]


def page(name):
    return (ROOT / "docs/reference" / name).read_text()


WITH_POLICIES = [
    f"{name}.md"
    for name in ("annotations", "devices", "history", "jobs", "policies", "precedence", "retries")
]
EXAMPLES = [
    pytest.param(block, id=f"{name}-{number}")
    for name in WITH_POLICIES
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page(name), re.DOTALL))
]


@pytest.mark.parametrize("block", EXAMPLES)
def test_each_policy_in_the_reference_lints(block, tmp_path):
    (tmp_path / "example.yaml").write_text(block)
    assert not block.startswith("- name:"), "an example should be something to apply, not a test case"
    result = CliRunner().invoke(main, ["lint", "--strict", str(tmp_path)])
    assert result.exit_code == 0, result.output


def test_the_reference_names_every_annotation_and_field():
    models = (ClusterPolicySpec, Rule, When, Gpu, Accelerator, ClusterGuardrails)
    fields = [field.alias for model in models for field in model.model_fields.values()]
    for name, terms in (("annotations.md", AUTHOR_KEYS), ("policies.md", fields)):
        assert [term for term in terms if f"`{term}`" not in page(name)] == []


@pytest.mark.parametrize("domain", VENDORS)
def test_the_table_of_devices_is_the_engines(domain):
    [row] = re.findall(rf"^\| `{re.escape(domain)}` \|(.*)\|$", page("devices.md"), re.MULTILINE)
    vendor = VENDORS[domain]
    columns = vendor.cards + vendor.cards_open_to_rules, vendor.shares, vendor.model_labels, vendor.qualifiers
    assert tuple(tuple(re.findall("`(.*?)`", cell)) for cell in row.split("|")) == columns


@pytest.mark.parametrize("block", re.findall(r"```console\n\$ (.*?)```", PAGES[0].read_text(), re.DOTALL))
def test_the_readme_shows_what_its_commands_print(block, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, _, output = block.partition("\n")
    assert CliRunner().invoke(main, command.split()[1:], env={"COLUMNS": "80"}).stdout == output


def test_the_manual_stays_short():
    assert sum(len(path.read_text().split()) for path in ROOT.glob("docs/**/*.md")) < 26_000


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_within_the_project_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        found = path.parent / target if target else path
        assert found.exists(), target
        assert not anchor or anchor in anchors(found), f"{target}#{anchor}"
