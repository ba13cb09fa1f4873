"""Run the `podtailor` command, so that a preview gets its decisions from the webhook's own engine."""

import json
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from typing import Any

from podtailor_flyte._values import TailorError


class Podtailor:
    """The installed command, with the `flags` that say where the policies come from."""

    def __init__(self, flags: Sequence[str], namespace: str) -> None:
        path = shutil.which("podtailor") or shutil.which("podtailor", path=sysconfig.get_path("scripts"))
        if not path:
            raise TailorError("preview asks the `podtailor` command, which is not on PATH; install it")
        self._path, self._flags = path, [*flags, f"--namespace={namespace}"]
        self._warned: set[str] = set()

    def platform_defaults(self, project: str, domain: str) -> dict[str, str]:
        catalog = self._run(["catalog", f"--project={project}", f"--domain={domain}", "--output=json"])
        return dict(catalog["platformDefaults"])

    def decisions(self, objects: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return one decision for each pod or job, in order."""
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return list(self._run(["mutate", "-", "--output=decisions"], listed)["decisions"]) if objects else []

    def _run(self, words: Sequence[str], given: str = "") -> Any:
        command = [self._path, *words, *self._flags]
        done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8")
        if not done.stdout:
            raise TailorError(f"podtailor {words[0]}: {done.stderr.strip().removeprefix('Error: ')}")
        # Every call reads the same policies, and warns of the same things.
        for line in done.stderr.splitlines():
            if line not in self._warned:
                self._warned.add(line)
                print(line, file=sys.stderr)
        return json.loads(done.stdout)
