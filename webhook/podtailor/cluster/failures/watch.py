"""Watches Flyte's task pods, and answers the question "why did this task's earlier pods end?"."""

import asyncio
import time

from podtailor.cluster.client import Client
from podtailor.cluster.failures.attempts import TaskAttempt
from podtailor.cluster.failures.memory import FailureMemory, Note
from podtailor.cluster.resources import PODS
from podtailor.cluster.watch import Watch
from podtailor.policy.flyte import HELD

# Flyte deletes a failed pod and creates the next one at once, so the review can overtake the watch.
MAX_WAIT_SECONDS = 0.2
POLL_SECONDS = 0.005

# A held pod never ran, so its deletion is no failure.
_FLYTE1_PODS = f"execution-id,node-id,!{HELD}"
_FLYTE2_PODS = f"flyte.org/run,flyte.org/action,!{HELD}"


class FailureWatch:
    """One replica's watch of task pods. It lists nothing at start-up, so finished pods cost it nothing."""

    def __init__(self, client: Client) -> None:
        # A label selector can't say "or", so each Flyte has a watch.
        self._flyte1, self._flyte2 = FailureMemory(), FailureMemory()
        self.watches = [
            Watch(client, PODS, memory, selectors={"labelSelector": selector}, lists=False)
            for memory, selector in ((self._flyte1, _FLYTE1_PODS), (self._flyte2, _FLYTE2_PODS))
        ]

    def known_note(self, attempt: TaskAttempt) -> str | None:
        """Return a new pod's note, which may be empty, or None if the watch may be behind."""
        note = self._look_up(attempt)
        return note.text if note.is_complete else None

    async def note(self, attempt: TaskAttempt) -> str:
        """Return a new pod's note, waiting briefly for the end of the pod before it. Never fails."""
        deadline = time.monotonic() + MAX_WAIT_SECONDS - POLL_SECONDS
        while not (note := self._look_up(attempt)).is_complete and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        return note.text

    def _look_up(self, attempt: TaskAttempt) -> Note:
        return (self._flyte2 if attempt.can_repeat else self._flyte1).note_for(attempt)
