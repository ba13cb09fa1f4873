"""A job kind is one row of JOB_KINDS. Each test here names another place that a new row needs."""

import re
from pathlib import Path

import pytest
import yaml

from podtailor.engine.jobs.reading import read_job
from podtailor.kube.jobs import JOB_KINDS, kind_of
from tests.support import jobs

ROOT = Path(__file__).parents[2]
EVERY_ROW = pytest.mark.parametrize("row", JOB_KINDS, ids=lambda row: f"{row.kind} {row.versions[0]}")


@EVERY_ROW
def test_the_chart_sends_it(row):
    templates = "".join(path.read_text() for path in (ROOT / "charts/podtailor/templates").glob("*.tpl"))
    listed = yaml.safe_load(re.search(r'define "podtailor.jobKinds" -}}(.*?){{', templates, re.DOTALL)[1])
    sent = {
        version
        for each in listed
        if each["group"] == row.group and row.plural in each["resources"]
        for version in each["versions"]
    }

    assert sent >= set(row.versions), f"add {row.plural} to podtailor.jobKinds in the chart's _webhooks.tpl"


@EVERY_ROW
def test_the_manual_lists_its_versions_and_roles(row):
    page = (ROOT / "docs/reference/jobs.md").read_text()
    line = "".join(re.findall(rf"^\| {row.kind} \|.*", page, re.MULTILINE))
    missing = [
        name for name in (*row.versions, *(role.name for role in row.roles)) if f"`{name}`" not in line
    ]

    assert not missing, f"add {missing} to the row for {row.kind} in docs/reference/jobs.md"


@EVERY_ROW
def test_the_tests_build_it(row):
    builders = jobs.CHECKED_ONLY.values() if row.stand_in else (each[0] for each in jobs.TAILORED.values())
    built = [job for job in (build() for build in builders) if kind_of(job) is row]
    table = "CHECKED_ONLY" if row.stand_in else "TAILORED"

    assert built, f"add a builder for {row.kind} to {table} in tests/support/jobs.py"
    assert read_job(built[0]).pods, f"the row and its builder disagree on {row.kind}'s paths"
