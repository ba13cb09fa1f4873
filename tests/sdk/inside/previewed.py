"""The pods and jobs that a preview sends to podtailor."""

from argparse import Namespace

from podtailor_flyte._cli.preview.jobs import make_object
from podtailor_flyte._cli.preview.loading import load


def objects(file, name, project, domain, annotations, defaults):
    """The first attempt of each call, by node."""
    options = Namespace(file=file, name=name, project=project, domain=domain, flyte_config=None)
    return {call.node: make_object(call, 1, defaults) for call in load(options, annotations)[1].calls}


def launched(tasks, project, domain, annotations, defaults):
    """The first attempt of each Flyte 2 task, launched by itself."""
    from podtailor_flyte._cli.preview.calls import Execution
    from podtailor_flyte._cli.preview.flyte2 import find_calls

    run = Execution(project, domain, annotations, is_flyte2=True)
    return {name: make_object(find_calls(task, run).calls[0], 1, defaults) for name, task in tasks.items()}
