import itertools
import json
import os
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from podtailor.cli.yaml_writer import to_yaml
from podtailor.policy.files.text import read_file_text
from tests.support.tools import program, require

WORDS = "no No y Y n off ON true null ~ 1e3 1E+3 1e100 010 0o17 0X1F 0b-1 1_000 12.10 1:20 .inf .NaN"
LOOKALIKES = [
    *WORDS.split(),
    *("2026-01-01", "<<", "="),
    *("", " a", "a: b", "a #b", "*a", "two\nlines\n", " indented\nline", "a\r\nb", "\x1b[0m", "\x85", "👩‍🎨"),
    *map("".join, itertools.product("01+-._exob", repeat=3)),
]


def test_kubectl_reads_back_text_that_looks_like_something_else():
    require("kubectl")
    data = {text or "empty": text for text in LOOKALIKES}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}
    command = [program("kubectl"), "patch", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json"]
    env = {"KUBECONFIG": os.devnull}
    read = subprocess.run(
        command, input=to_yaml(config_map).encode(), capture_output=True, check=True, env=env
    )
    assert json.loads(read.stdout)["data"] == data


@given(
    st.dictionaries(st.text(max_size=20), st.text() | st.sampled_from(LOOKALIKES) | st.booleans(), max_size=5)
)
def test_podtailor_reads_back_whatever_it_writes(value):
    assert read_file_text(to_yaml({"data": value}).encode()) == [{"data": value}]
