"""Import an author's file, and find the task calls of a workflow, task or environment in it."""

import argparse
import importlib
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from podtailor_flyte._cli.preview.calls import Execution, Findings
from podtailor_flyte._cli.project import project_and_domain
from podtailor_flyte._task_checks import TooFewRetries
from podtailor_flyte._values import TailorError

# By each SDK's package, the module here that finds its calls.
_FINDERS = {"flytekit": "flyte1", "flyte": "flyte2"}


def load(options: argparse.Namespace, annotations: Mapping[str, str]) -> tuple[Execution, Findings]:
    """Return the launch that the command line describes, and the calls that it would make."""
    file = Path(options.file)
    with (
        _authors_errors(file),
        redirect_stdout(sys.stderr),  # the author's prints must not spoil -o json
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", TooFewRetries)  # the report has it, with the call's own retries
        sdk, entity = _entity(file, options.name)
        is_flyte2 = sdk == "flyte"
        execution = Execution(*project_and_domain(options, is_flyte2), annotations, is_flyte2)
        return execution, _finder(sdk).find_calls(entity, execution)


def _finder(sdk: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{_FINDERS[sdk]}")


def _entity(file: Path, name: str) -> tuple[str, Any]:
    """Return the object that has this variable's name or this name in Flyte, and its SDK's package."""
    variables = vars(_imported(file))
    entities = {
        key: (sdk, value)
        for sdk in _FINDERS
        if sdk in sys.modules
        for key, value in variables.items()
        if isinstance(value, _finder(sdk).LAUNCHABLE)
    }
    if name in entities:
        return entities[name]
    for sdk, entity in entities.values():
        if name == entity.name:
            return sdk, entity
    if not entities:
        raise TailorError(f"{file} defines no flytekit workflow or task, and no Flyte 2 task or environment")
    if any(sdk == "flyte" for sdk, _ in entities.values()):
        raise TailorError(f"{file} has no task or environment {name}; it has {', '.join(entities)}")
    workflows = [key for key, (_, entity) in entities.items() if not hasattr(entity, "task_type")]
    raise TailorError(f"{file} has no workflow {name}; it has {', '.join(workflows or entities)}")


def _imported(file: Path) -> Any:
    """Import the file under its name in its package, which is where its tasks' names come from."""
    if not file.is_file() or file.suffix != ".py":
        raise TailorError(f"{file}: {'not a .py file' if file.exists() else 'no such file'}")
    path = file.resolve()
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path[:0] = str(root), str(Path.cwd())
    module = importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
    if Path(module.__file__ or "").resolve() != path:
        raise TailorError(f"{file} has the name of another module, {module.__name__}; rename it")
    return module


@contextmanager
def _authors_errors(file: Path) -> Iterator[None]:
    """Turn whatever the author's code raises into one message, with its line in their file."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == file.resolve()]
        if isinstance(error, TailorError) and not lines:
            raise
        where = f"{file}:{lines[-1]}" if lines else file
        kind = "" if isinstance(error, TailorError) else f"{type(error).__name__}: "
        raise TailorError(f"{where}: {kind}{error}") from None
