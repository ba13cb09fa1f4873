"""The pods and jobs that a preview sends to podtailor."""

from pathlib import Path

from podtailor_flyte._cli.preview.calls import Execution
from podtailor_flyte._cli.preview.flyte1 import Registration
from podtailor_flyte._cli.preview.jobs import make_object
from podtailor_flyte._cli.preview.loading import serialize


def objects(file, name, domain, annotations, defaults):
    model, models = serialize(Path(file), name, "flytesnacks", domain)
    calls = Registration(models).calls(model, Execution("flytesnacks", domain, annotations))
    return {call.node: make_object(call, 1, defaults) for call in calls}
