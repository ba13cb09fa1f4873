"""The real Helm, run on podtailor's chart."""

import json
import os
from pathlib import Path

import yaml

from tests.support.api import Json
from tests.support.process import run
from tests.support.tools import program

CHART = Path(__file__).parents[2] / "charts" / "podtailor"
RELEASE = "podtailor"
NAMESPACE = "podtailor"


def helm(*arguments: object, values: Json | None = None, kubeconfig: Path | str = os.devnull) -> str:
    """Run Helm in the release's namespace. Without a kubeconfig it has no cluster, not the developer's."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    return run(
        program("helm"),
        *arguments,
        f"--namespace={NAMESPACE}",
        *([] if values is None else ["--values=-"]),
        stdin=json.dumps(values),
        env={**environment, "KUBECONFIG": str(kubeconfig)},
    )


def render(values: Json | None = None, *flags: str) -> list[Json]:
    """The chart's objects, without a cluster."""
    text = helm("template", RELEASE, CHART, *flags, values=values)
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
