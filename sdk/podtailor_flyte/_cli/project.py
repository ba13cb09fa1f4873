"""Choose the project and the domain as Flyte's own commands do."""

import argparse
import os
from pathlib import Path
from typing import Any

from podtailor_flyte._values import TailorError

DEFAULTS = {"project": "flytesnacks", "domain": "development"}


def project_and_domain(options: argparse.Namespace, is_flyte2: bool) -> tuple[str, str]:
    """Return each from its flag, or else from Flyte's environment variable or configuration file."""
    configured = _configured(options.flyte_config, is_flyte2)

    def chosen(name: str) -> str:
        from_file = getattr(configured, name, None)
        from_variable = os.environ.get(f"FLYTE_DEFAULT_{name.upper()}")
        # `pyflyte` prefers the variable, and `flyte` reads only the file.
        found = (from_file or from_variable) if is_flyte2 else (from_variable or from_file)
        return str(getattr(options, name) or found or DEFAULTS[name])

    return chosen("project"), chosen("domain")


def _configured(file: str | None, is_flyte2: bool) -> Any:
    """Return the `task` section of Flyte's configuration file, if this SDK has one."""
    if file and not Path(file).is_file():
        raise TailorError(f"{file}: no such file")
    try:
        if is_flyte2:
            from flyte import config

            return config.auto(file).task
        from flytekit import configuration

        return configuration.TaskConfig.auto(file) if hasattr(configuration, "TaskConfig") else None
    except Exception as error:  # the SDKs pass on the errors of their YAML and INI readers
        raise TailorError(f"can't read Flyte's configuration: {error}") from None
