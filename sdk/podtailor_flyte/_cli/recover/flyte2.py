"""Recover a Flyte 2 run with its SDK's own `rerun`, which keeps the code, the inputs and the annotations."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import flyte
from connectrpc.code import Code
from connectrpc.errors import ConnectError
from flyte.remote import Action, ActionDetails, RunDetails
from flyteidl2.core.catalog_pb2 import CACHE_HIT, CACHE_POPULATED

from podtailor_flyte._cli.recover.common import (
    Failed,
    added_annotation,
    check_globs,
    refuse_unless_failed,
    trying_to,
)
from podtailor_flyte._values import TailorError


class _Action(NamedTuple):
    """One call of a task in the failed run."""

    name: str
    has_succeeded: bool
    is_cached: bool


def recover(failed: Failed, entries: Mapping[str, Any], config_file: str | None) -> None:
    """Launch the recovery. Print the new run's name, and on standard error its address and what it reuses."""
    with trying_to("read Flyte's configuration"):
        config = flyte.config.auto(config_file)
        if not config.platform.endpoint:
            raise TailorError(
                "no Flyte endpoint is configured; run `flyte create config`, or give --flyte-config"
            )
    with trying_to(f"recover {failed.name} through Flyte at {config.platform.endpoint}"):
        # The run keeps its first code, so this machine's import paths would be wrong for it.
        flyte.init_from_config(
            config, project=failed.project, domain=failed.domain, sync_local_sys_paths=False
        )
        spec = _failed_run(failed).pb2.run_spec
        calls = _actions(failed.name)
        check_globs(entries, {call.name for call in calls}, "run", "one that the run never reached")
        annotations = added_annotation(entries, spec.annotations.values)
        run = flyte.with_runcontext(annotations=annotations).rerun(failed.name, recover=True)
    print(run.name, flush=True)
    print(f"It recovers {failed.name}: {run.url}", file=sys.stderr)
    print(*_what_is_reused(calls, spec.overwrite_cache), sep="\n", file=sys.stderr)


def _failed_run(failed: Failed) -> Any:
    try:
        run = RunDetails.get(name=failed.name)
    except ConnectError as error:
        if error.code != Code.NOT_FOUND:
            raise
        raise TailorError(
            f"there is no run {failed.name} in project {failed.project}, domain {failed.domain}; "
            "check the name, or give --project and --domain"
        ) from None
    refuse_unless_failed(failed, run.action_details.phase.name)
    return run


def _actions(run_name: str) -> list[_Action]:
    def read(action: Any) -> _Action:
        # The open-source backend lists actions without their tasks' names.
        name = action.task_name or ActionDetails.get_details(action.action_id).pb2.task.task_template.id.name
        is_cached = action.pb2.status.cache_status in (CACHE_HIT, CACHE_POPULATED)
        return _Action(name, action.phase.name in ("SUCCEEDED", "RECOVERED"), is_cached)

    with ThreadPoolExecutor(16) as pool:
        calls = pool.map(read, Action.listall(for_run_name=run_name))
        return [call for call in calls if call.name]  # a trace or a condition is an action too


def _what_is_reused(calls: Sequence[_Action], overwrites_cache: bool) -> Iterator[str]:
    cached = [call for call in calls if call.has_succeeded and call.is_cached and not overwrites_cache]
    if cached:
        yield f"Flyte 2 will reuse, from its cache: {_counted(cached)}"
    else:
        yield "Flyte 2 will reuse nothing from its cache."
    if others := [call for call in calls if call.has_succeeded and (overwrites_cache or not call.is_cached)]:
        yield (
            "These succeeded, but will run again unless the backend supports recovery, "
            f"which Flyte 2.0.43 does not: {_counted(others)}"
        )


def _counted(calls: Iterable[_Action]) -> str:
    counts = sorted(Counter(call.name for call in calls).items())
    return ", ".join(name if count == 1 else f"{name} ({count} calls)" for name, count in counts)
