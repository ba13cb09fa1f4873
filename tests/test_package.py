"""What `make dist` builds works when it is installed, away from the checkout."""

import json
import shutil
import sys

import pytest
from click.testing import CliRunner
from uv import find_uv_bin

from tests.engine.builders import both, container, task_pod
from tests.server.reviews import answer, review
from tests.support import server, traffic
from tests.support.controlplane import ControlPlane
from tests.support.installation import ENABLED, Installation
from tests.support.objects import make_namespace
from tests.support.process import run
from tests.support.tools import require
from tools import dist, versions
from tools.versions import ROOT, VERSION

REPOSITORY, DIGEST = "registry.example:5000/team/podtailor", "sha256:" + "0123456789abcdef" * 4
WHEEL = f"podtailor-{VERSION}-py3-none-any.whl"
SDK_WHEEL = f"podtailor_flyte-{VERSION}-py3-none-any.whl"
CHART = f"podtailor-{VERSION}.tgz"


def build(folder, *options):
    return CliRunner().invoke(dist.main, [str(folder), *options], catch_exceptions=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    require("helm")
    folder = tmp_path_factory.mktemp("dist")
    result = build(folder, f"--image={REPOSITORY}@{DIGEST}", f"--tag=v{VERSION}")
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package in a new environment, and returns its folder of programs."""
    monkeypatch.chdir(tmp_path)
    environment, uv = tmp_path / "environment", find_uv_bin()

    def install(package):
        run(uv, "venv", "--python", sys.executable, environment)
        run(uv, "pip", "install", "-p", environment, "-c", ROOT / "webhook/requirements.lock", package)
        return environment / "bin"

    return install


def git_url(source):
    for name in ("webhook", "charts"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), ("commit", "--message=test")):
        run("git", "-C", source, *identity, *command)
    return f"git+{source.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_serve_and_mutate_work_once_installed(origin, built, install, tmp_path, monkeypatch):
    podtailor = install(built / WHEEL if origin == "wheel" else git_url(tmp_path / "source")) / "podtailor"
    shutil.rmtree(tmp_path / "source", ignore_errors=True)
    monkeypatch.setattr(server, "PODTAILOR", podtailor)
    pod = task_pod(job={"resources": both(gpu="1")})

    printed = json.loads(run(podtailor, "mutate", "-", "-o", "json", stdin=json.dumps(pod)))

    assert container(printed)["resources"] == both(**{"nvidia.com/gpu": "1"})
    assert VERSION in run(podtailor, "--version")
    with server.Server() as running:
        assert answer(running, review(pod))["patchType"] == "JSONPatch"


@pytest.mark.slow
def test_the_sdk_writes_a_launchs_annotation_once_installed(built, install):
    python = install(built / SDK_WHEEL) / "python"

    key, _, value = run(python, "-m", "podtailor_flyte", "*.train", "gpu=4").partition("=")

    assert (key, json.loads(value)) == ("podtailor.io/tasks", {"*.train": {"gpu": "4"}})


@pytest.mark.slow
def test_the_packaged_chart_names_its_image_by_digest_and_tailors_a_pod(built):
    require("etcd", "kube-apiserver")
    with ControlPlane() as plane, Installation(plane, start=False) as podtailor:
        podtailor.upgrade({"replicas": 1}, chart=built / CHART)
        podtailor.start()

        [replica] = podtailor.deployment()["spec"]["template"]["spec"]["containers"]
        assert replica["image"] == f"{REPOSITORY}:{VERSION}@{DIGEST}"
        assert traffic.is_repaired(plane.api.create(traffic.task_pod(), make_namespace(plane.api, ENABLED)))


@pytest.mark.slow
def test_the_checksums_cover_every_file(built):
    checked = run("env", f"--chdir={built}", "LC_ALL=C", "sha256sum", "--check", "--strict", "SHA256SUMS")

    assert checked.splitlines() == [f"{name}: OK" for name in (WHEEL, CHART, SDK_WHEEL)]
    assert {path.name for path in built.iterdir()} == {WHEEL, CHART, SDK_WHEEL, "SHA256SUMS"}


def test_the_sdk_and_the_chart_have_the_projects_version():
    assert list(versions.stale_files()) == [], "run `make generate`"


def test_a_new_version_stops_the_build_until_it_is_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "VERSION", "98.7.6")

    assert "make generate" in build(tmp_path).output
    assert [text.count("98.7.6") for text in versions.stale_files().values()] == [1, 2]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--tag=v0.0.1", f"pyproject.toml has version {VERSION}"),
        (f"--image={REPOSITORY}:1", "REPOSITORY@sha256:DIGEST"),
        (f"--image={REPOSITORY}:1@{DIGEST}", "with no tag"),
        (f"--image={REPOSITORY}@", "REPOSITORY@sha256:DIGEST"),
    ],
)
def test_a_wrong_tag_or_image_builds_nothing(option, cause, tmp_path):
    result = build(tmp_path, option)

    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert cause in result.output
