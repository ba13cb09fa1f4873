"""What the commands share, and what only a real process shows."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from unittest.mock import Mock

import pytest

from podtailor.cli.main import COMMANDS
from podtailor.policy.files.config import Source
from tests.cli.builders import PROBLEMS, pod_list, task_pod
from tests.support.server import PODTAILOR

POD = PROBLEMS / "1-run-time-size.yaml"
ENV = {"PATH": f"{PODTAILOR.parent}:{os.environ['PATH']}", "TERM": "xterm", "KUBECONFIG": os.devnull}
COLOUR = re.compile(r"\x1b\[(?:\d;)*3\dm")


def on_a_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([PODTAILOR, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=ENV | env):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_fits_80_columns(podtailor, command):
    text = podtailor(command, "-h", env={"COLUMNS": "80"}).stdout
    assert f"podtailor {command}" in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 80


def test_offline_commands_load_neither_the_server_nor_the_cluster_client():
    lines = [["--help"], ["mutate", POD, "--config", PROBLEMS], ["lint", PROBLEMS], ["test", PROBLEMS]]
    script = (
        "import json, sys; from podtailor.cli.main import main\n"
        "for line in json.loads(sys.argv[1]): main(line, standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, json.dumps(lines, default=str)]
    loaded = set(subprocess.check_output(command, text=True, env=ENV).splitlines()[-1].split())
    assert "podtailor.engine.admit" in loaded
    assert not loaded & {"podtailor.server", "podtailor.cluster", "podtailor.tls"}
    assert not loaded & {"fastapi", "uvicorn", "kubernetes", "cryptography"}


@pytest.mark.parametrize(
    "asking", [{}, {"_PODTAILOR_COMPLETE": "bash_complete", "COMP_WORDS": "podtailor ", "COMP_CWORD": "1"}]
)
def test_help_and_completion_list_the_commands_without_importing_any(asking):
    env = ENV | asking | {"PYTHONVERBOSE": "1"}
    result = subprocess.run([PODTAILOR, "--help"], env=env, capture_output=True, text=True, check=True)
    assert all(command in result.stdout for command in COMMANDS)
    imported = set(re.findall(r"^import '(podtailor\..*?)'", result.stderr, re.MULTILINE))
    assert imported == {"podtailor.cli", "podtailor.cli.main"}


def test_a_terminal_gets_a_coloured_diff_unless_no_color_is_set():
    assert re.search(r"\x1b\[32m\+ +size: large", on_a_terminal("mutate", POD, "--config", PROBLEMS))
    plain = on_a_terminal("mutate", POD, "--config", PROBLEMS, NO_COLOR="1")
    assert "+     size: large" in plain
    assert not COLOUR.search(plain)


def test_a_summary_shows_progress_on_a_terminal():
    assert "Admitting" in on_a_terminal("mutate", POD, "--config", PROBLEMS, "-o", "summary")


@pytest.mark.parametrize("form", ["yaml", "diff"])
def test_a_closed_pipe_is_no_traceback(form):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([PODTAILOR, "mutate", "-", "-o", form], env=ENV, **pipes) as process:
        process.stdout.close()
        process.stdin.write(json.dumps(pod_list(task_pod(), task_pod())).encode())
        process.stdin.close()
        assert process.stderr.read() == b""


def test_bash_completes_commands_and_formats_after_the_documented_line():
    script = """
        eval "$(_PODTAILOR_COMPLETE=bash_source podtailor)"
        COMP_WORDS=(podtailor mu) COMP_CWORD=1; _podtailor_completion podtailor
        COMP_WORDS=(podtailor mutate -o su) COMP_CWORD=3; _podtailor_completion podtailor
        echo "${COMPREPLY[@]}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True, env=ENV) == "mutate summary\n"


@pytest.mark.parametrize(("shell", "word"), [("zsh", "2"), ("fish", "--conf")])
def test_zsh_and_fish_are_offered_flags(shell, word):
    asking = {
        "_PODTAILOR_COMPLETE": f"{shell}_complete",
        "COMP_WORDS": "podtailor test --conf",
        "COMP_CWORD": word,
    }
    assert "--config" in subprocess.check_output([PODTAILOR], text=True, env=ENV | asking)


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", rb"Zo\xeb-\u6a21"), ("cp1252", b"Zo\xeb-\\u6a21")])
@pytest.mark.parametrize("command", [["explain"], ["mutate", "-o", "diff"]])
def test_text_that_the_locale_lacks_is_spelt_out(command, encoding, shown):
    pod = task_pod(ask={"override": "{metadata: {annotations: {owner: Zoë-模}}}"})
    env = ENV | {"PYTHONIOENCODING": encoding}
    assert shown in subprocess.check_output(
        [PODTAILOR, *command, "-"], input=json.dumps(pod).encode(), env=env
    )


def test_running_out_of_memory_is_no_traceback(podtailor, monkeypatch):
    monkeypatch.setattr(Source, "documents", Mock(side_effect=MemoryError))
    result = podtailor("report", stdin=json.dumps(task_pod()))
    assert result.exit_code == 2
    assert "ran out of memory" in result.stderr
