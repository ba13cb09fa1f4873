import re
import socket
import subprocess
import sys

import pytest

from tests.cli.builders import ROOT
from tests.support.server import clean_environment


def test_the_demo_shows_five_repairs_and_a_history_within_80_columns_and_stops_its_server(tmp_path):
    command = [sys.executable, ROOT / "examples/demo.py"]
    demo = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=clean_environment())
    assert (demo.returncode, demo.stderr) == (0, "")
    _, *problems = re.split(r"(?m)^[1-5]-.*\.yaml$", demo.stdout)
    repairs = ["size: large", "memory: 1837Gi", 'nvidia.com/gpu: "13"', "pool: pipelines", 'cpu: "4"']
    for shown, repair in zip(problems, repairs, strict=True):
        assert re.search(rf"(?m)^\+ +{repair}$", shown)
    assert re.search(r"(?s)These runs are made up.*flows-train.*64Gi . 17\.8Gi.*GiB-hours", problems[-1])
    assert max(map(len, demo.stdout.splitlines())) <= 80

    port = int(re.search(r"https://127\.0\.0\.1:(\d+)", demo.stdout)[1])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
