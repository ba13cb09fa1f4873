"""A log gives the same report in each form in which people export it."""

import gzip
import json

import pytest

from podtailor.cli.report.log_formats import CHUNK_LENGTH

WHEN = "2026-01-05T10:00:00.123456789Z"
LABELS = {"app": "podtailor", "namespace": "podtailor"}


def decision(pod, time, **fields):
    entry = {"time": time, "level": "info", "message": "decision", "uid": f"{pod}{time}", "namespace": "ml"}
    return entry | {"pod": pod, "outcome": "patched"} | fields


ENTRIES = [
    {"time": 1.0, "level": "info", "message": "listening", "port": 8443},
    decision("a", 3.0, resources={"limits": {"nvidia.com/gpu": "2"}}, templates=["large"]),
    decision("a", 2.0, outcome="failed", reason="read", error="no answer"),
    decision("b", 4.0, outcome="denied", reason="annotation", error="podtailor.io/cpu: '{\"zoë<' is wrong"),
    {
        "time": 5.0,
        "message": "review shed",
        "uid": "u",
        "namespace": "ml",
        "route": "mutate",
        "cause": "full",
    },
]
LINES = [json.dumps(entry, separators=(",", ":"), ensure_ascii=False) for entry in ENTRIES]


def each_line(form):
    return "".join(f"{form(line)}\n" for line in LINES)


def docker(line):
    return json.dumps({"log": f"{line}\n", "stream": "stderr", "time": WHEN})


def flattened(line):
    return {key: str(value) for key, value in json.loads(line).items()} | LABELS


def cloud_logging(entry, keeps_time=True):
    payload = dict(sorted(entry.items()))
    seconds = payload["time"] if keeps_time else payload.pop("time")
    resource = {"labels": {"container_name": "podtailor"}, "type": "k8s_container"}
    when = f"2026-01-05T10:00:{seconds:06.3f}Z"
    return {"insertId": "x", "jsonPayload": payload, "resource": resource, "timestamp": when}


FORMS = {
    "kubectl --prefix --timestamps": each_line(lambda line: f"[pod/podtailor-1/podtailor] {WHEN} {line}"),
    "a node's CRI file": each_line(lambda line: f"{WHEN} stderr F {line}"),
    "Docker's json-file": each_line(docker),
    "logcli": each_line(lambda line: f'{WHEN} {{app="podtailor", pod="podtailor-1"}}   {line}'),
    "logcli, with only common labels": each_line(lambda line: f"{WHEN} {{}} {line}"),
    "logcli -o jsonl": each_line(
        lambda line: json.dumps({"labels": LABELS, "line": line, "timestamp": WHEN})
    ),
    "logcli -o jsonl, of a query with | json": each_line(
        lambda line: json.dumps({"labels": flattened(line), "line": line, "timestamp": WHEN})
    ),
    "logcli -o jsonl, of Docker's lines": each_line(lambda line: json.dumps({"line": docker(line)})),
    "stern, in colour": each_line(lambda line: f"\x1b[91mpodtailor-1\x1b[0m \x1b[31mpodtailor\x1b[0m {line}"),
    "stern -o json": each_line(lambda line: json.dumps({"message": line, "namespace": "podtailor"})),
    "stern -o json --timestamps": each_line(lambda line: json.dumps({"message": f"{WHEN} {line}"})),
    "stern -o ppextjson": each_line(lambda line: f'{{\n  "pod": "podtailor-1",\n  "message": {line}\n}}'),
    "gcloud logging read --format=json": json.dumps(list(map(cloud_logging, ENTRIES)), indent=2),
    "Cloud Logging, with the time moved": json.dumps([cloud_logging(entry, False) for entry in ENTRIES]),
    "Cloud Logging, as text": each_line(lambda line: json.dumps({"textPayload": line, "timestamp": WHEN})),
    "jq .": "\n".join(json.dumps(entry, indent=2) for entry in ENTRIES),
    "jq -s .": json.dumps(ENTRIES, indent=2),
}


@pytest.fixture
def report(podtailor):
    def run(log):
        result = podtailor("report", "-o", "json", stdin=log)
        assert (result.exit_code, result.stderr) == (0, "")
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_report_of_the_plain_log(report, form):
    plain = report(each_line(str))
    assert [plain[key] for key in ("admitted", "denied", "failed", "skipped")] == [1, 1, 1, 1]
    assert report(FORMS[form].encode()) == plain
    assert report(gzip.compress(FORMS[form].encode())) == plain


@pytest.mark.parametrize("indent", [None, 2])
def test_no_entry_is_lost_where_the_text_is_cut_into_chunks(report, indent):
    count = 3 * CHUNK_LENGTH // 100
    log = json.dumps({"entries": [decision(f"pod-{number}", 1) for number in range(count)]}, indent=indent)
    assert report(log)["pods"] == count


def test_a_decision_that_an_author_wrote_into_an_error_is_not_counted(report):
    refused = {"time": 1, "message": "policy refused", "error": json.dumps(decision("forged", 1))}
    assert report(f"{json.dumps(refused)}\n{LINES[1]}")["pods"] == 1


@pytest.mark.parametrize(
    ("log", "complaint"),
    [
        (gzip.compress(each_line(str).encode())[:-20], "damaged or incomplete gzip"),
        (b"---\ninsertId: x\njsonPayload:\n  message: decision\n", "--format=json"),
        (b'{"a":' * 5_000, "holds neither pods nor a decision"),
    ],
    ids=["cut gzip", "gcloud's YAML", "deep nesting"],
)
def test_a_log_that_can_not_be_read_is_refused_with_the_cause(podtailor, log, complaint):
    result = podtailor("report", stdin=log)
    assert result.exit_code == 2
    assert complaint in result.stderr
