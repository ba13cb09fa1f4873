import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from podtailor.policy.spec.profile import read_profile
from tests.support.server import clean_environment

pytestmark = pytest.mark.slow


@pytest.fixture
def recommend(podtailor, prometheus_url):
    def run(*flags):
        result = podtailor("recommend", "--prometheus", prometheus_url, "--since=1d", *flags)
        assert result.exit_code == 0, result.output
        return result

    return run


def test_text_ranks_the_tasks_with_bars_kills_and_totals_and_needs_no_cluster(recommend):
    result = recommend("-n", "vision")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0] == "21 runs of 4 tasks in the last day"
    assert [line.split()[0] for line in lines if "vision/production" in line] == ["train", "prepare", "join"]
    assert "memory ██████▒▒············ 20Gi 64Gi → 26Gi -380 GiB-h" in lines
    assert "cpu █████··············· 2 8 → 2.1 -59 core-h" in lines
    assert "join vision/production in vision, 4 runs, 4 killed" in lines
    assert "Its memory limit would be raised from 8Gi to 16Gi." in lines
    assert any(line.endswith("38% 1,120 GiB-hours -381 (-34%)") for line in lines)
    assert any(line.startswith("1 task keeps its requests") for line in lines)
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert result.stderr == ""


def test_a_label_stays_text_on_the_terminal(recommend):
    assert r"[red]\x1b[2J\nodd  vision/production in speech, 3 runs" in recommend().stdout


def test_yaml_is_a_valid_profile_for_each_task(recommend):
    profiles = {
        obj["spec"]["task"]: obj for obj in yaml.safe_load_all(recommend("-nvision", "-oyaml").stdout)
    }
    assert all(read_profile(obj).problems == () for obj in profiles.values())
    assert profiles["train"]["metadata"]["namespace"] == "vision"
    sizes = {task: (obj["spec"].get("requests"), obj["spec"].get("limits")) for task, obj in profiles.items()}
    assert sizes == {
        "train": ({"cpu": "2100m", "memory": "26Gi"}, None),
        "prepare": ({"cpu": "8", "memory": "60Gi"}, None),
        "join": ({"cpu": "1", "memory": "13108Mi"}, {"memory": "16Gi"}),
        "new": (None, None),
    }


def test_json_has_each_tasks_figures_and_the_totals(recommend):
    document = json.loads(recommend("-o", "json").stdout)
    train = document["tasks"][0]
    assert (train["task"], train["runs"], train["evidence"]["largestPeak"]) == ("train", 10, "20Gi")
    assert train["memoryGiBHours"] == {"reserved": 640, "used": 200, "withProfile": 260, "saved": 380}
    assert (document["totals"]["runs"], document["totals"]["kills"]) == (24, 4)


def test_a_namespace_without_runs_is_told_from_labels_that_are_not_exported(recommend):
    result = recommend("-n", "visoin")
    assert "no Flyte pod ran in visoin; some did in speech, vision" in result.stderr
    assert "No run of a Flyte task ended" in result.stdout


def test_a_terminal_gets_a_progress_bar_and_one_without_unicode_gets_ascii(prometheus_url):
    command = [
        Path(sys.executable).with_name("podtailor"),
        "recommend",
        "--since=1d",
        "--prometheus",
        prometheus_url,
    ]
    environment = clean_environment() | {"PYTHONIOENCODING": "ascii", "TERM": "xterm"}
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=environment, text=True
    ) as child:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux's way of saying that the terminal has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert "######==............" in child.stdout.read()
    assert re.search(rb"Reading Prometheus.*100%", shown)
