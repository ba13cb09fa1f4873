"""Import an author's file and serialize it as a registration would, but build and send nothing."""

import importlib
import sys
import traceback
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

from flytekit import LaunchPlan
from flytekit.configuration import Image, ImageConfig, SerializationSettings
from flytekit.core.base_task import PythonTask
from flytekit.core.workflow import WorkflowBase
from flytekit.tools.translator import get_serializable

from podtailor_flyte._task_checks import TooFewRetries
from podtailor_flyte._values import TailorError

_LAUNCHABLE = (WorkflowBase, LaunchPlan, PythonTask)


def serialize(file: Path, name: str, project: str, domain: str) -> tuple[Any, dict[Any, Any]]:
    """Return the named entity's model, and the model of every entity that it uses, by entity."""
    image = Image(name="default", fqn="image", tag="preview")
    settings = SerializationSettings(ImageConfig(image, [image]), project, domain, version="preview")
    models: dict[Any, Any] = OrderedDict()
    with (
        _authors_errors(file),
        redirect_stdout(sys.stderr),  # the author's prints must not spoil -o json
        warnings.catch_warnings(),
        # Serializing would build and push each ImageSpec, and ask for each image that `--image` names.
        patch("flytekit.image_spec.image_spec.ImageBuildEngine.build"),
        patch.object(ImageConfig, "find_image", return_value=image),
    ):
        warnings.simplefilter("ignore", TooFewRetries)  # the report has it, with the call's own retries
        return get_serializable(models, settings, _entity(file, name)), models


def _entity(file: Path, name: str) -> Any:
    entities = {key: value for key, value in vars(_imported(file)).items() if isinstance(value, _LAUNCHABLE)}
    for key, entity in entities.items():
        if name in (key, entity.name):
            return entity
    if not entities:
        raise TailorError(f"{file} defines no flytekit workflow or task; preview is for Flyte 1")
    workflows = [key for key, entity in entities.items() if not isinstance(entity, PythonTask)]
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
