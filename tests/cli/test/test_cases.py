"""The project's own cases and examples, each through the code behind `podtailor test`."""

import shutil

import pytest

from podtailor.cli.test.checks import judge
from podtailor.cli.test.prepare import prepare
from podtailor.engine.admit import admit
from podtailor.policy.files.config import Source, find_files
from tests.cli.builders import PROBLEMS, ROOT

FOLDER = ROOT / "tests/cases"
CASES = [case for file in find_files([FOLDER]) for case in Source.read(file).documents()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.value["name"])
def test_the_case_holds(case):
    prepared = prepare(case)
    assert judge(prepared).faults == []
    # Either phrase in a denial makes Flyte back off in the whole namespace.
    message = admit(prepared.pod, prepared.settings).message
    assert "exceeded quota" not in message
    assert "etcdserver:" not in message


def test_the_command_runs_every_one_of_them(podtailor):
    assert podtailor("test", FOLDER).output == f"{len(CASES)} passed, 0 failed\n"


def test_the_examples_pass_under_the_policies_beside_them(podtailor):
    result = podtailor("test", PROBLEMS)
    assert result.exit_code == 0, result.output


def manuals_block(language):
    return (ROOT / "docs/reference/cli.md").read_text().split(f"```{language}\n")[1].partition("```")[0]


def test_the_manuals_cases_pass_beside_the_examples(podtailor, write):
    shutil.copytree(PROBLEMS, "policies")
    assert (
        podtailor("test", write("policies/manual.yaml", manuals_block("yaml"))).output
        == "2 passed, 0 failed\n"
    )


def test_the_manuals_diff_is_what_its_command_prints(podtailor, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, _, output = manuals_block("console").partition("\n")
    assert podtailor(*command.split()[2:]).stdout == output
