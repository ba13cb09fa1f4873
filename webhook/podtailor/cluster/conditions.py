"""Decides each policy's Ready condition, which depends on the other policies too."""

import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from podtailor.cluster.status import VALID, PolicyVersion, Readiness, StatusWriter
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.fault import Fault
from podtailor.policy.catalog.faults import FaultTracker

log = logging.getLogger(__name__)

TICK_SECONDS = 0.05
CPU_SHARE = 0.25  # of one core, for the search for faults

_Key = tuple[str, str, str]  # a policy's kind, namespace and name


@dataclass(slots=True)
class _Valid:
    """A policy that is valid by itself."""

    policy: PolicyVersion
    insist: bool
    reported: Readiness | None


class ReadyConditions:
    """Holds back a policy's `Valid` until the policy has been judged together with the others.

    It reports again whenever that judgement changes, as when an accelerator that it extends is removed.
    """

    def __init__(self, catalog: Catalog, writer: StatusWriter) -> None:
        self.tracker = FaultTracker(catalog)
        self._catalog, self._writer = catalog, writer
        self._lock = threading.Lock()
        self._valid: dict[_Key, _Valid] = {}
        self._due: set[_Key] = set()
        self._faulty: dict[_Key, Readiness] = {}

    def report(self, policy: PolicyVersion, readiness: Readiness, *, insist: bool) -> None:
        """Take the result of checking a policy by itself. See `StatusWriter.report` for `insist`."""
        key = policy.resource.kind, policy.namespace, policy.name
        with self._lock:
            earlier = self._valid.pop(key, None) or _Valid(policy, insist, None)
            if readiness == VALID:
                self._valid[key] = _Valid(policy, insist or earlier.insist, earlier.reported)
                self._due.add(key)
            else:
                self._writer.report(policy, readiness, insist=insist)

    def forget(self, kind: str, namespace: str, name: str) -> None:
        with self._lock:
            self._valid.pop((kind, namespace, name), None)

    def run(self, stop: threading.Event, start: threading.Event) -> None:
        """Work until `stop`. Before `start`, the catalog is incomplete and would give false faults."""
        start.wait()
        pause = 0.0
        while not stop.wait(pause):
            started = time.thread_time()
            try:
                self._advance()
            except Exception:
                log.exception("judging the policies crashed")
            pause = max(TICK_SECONDS, (time.thread_time() - started) * (1 / CPU_SHARE - 1))

    def _advance(self) -> None:
        with self._lock:
            # Taken first, so that the search below has seen all of these.
            due = {key for key in self._due if not key[1] or self._catalog.knows_namespace(key[1])}
            self._due = (self._due - due) & self._valid.keys()
        if self.tracker.advance():
            earlier, self._faulty = self._faulty, _by_policy(self.tracker.faults)
            due |= {key for key, _ in earlier.items() ^ self._faulty.items()}
        searching = self.tracker.searching
        for key in due:
            with self._lock:
                if key[1] in searching:
                    self._due.add(key)
                elif key in self._valid and key not in self._due:
                    self._send(self._valid[key], self._faulty.get(key, VALID))

    def _send(self, valid: _Valid, readiness: Readiness) -> None:
        # After a change of mind, the status that we last saw may predate our own last write.
        has_changed = valid.reported not in (None, readiness)
        policy = valid.policy._replace(stored=None) if has_changed else valid.policy
        self._writer.report(policy, readiness, insist=valid.insist or valid.reported is None)
        valid.insist, valid.reported = False, readiness


def _by_policy(faults: Iterable[Fault]) -> dict[_Key, Readiness]:
    grouped: dict[_Key, list[Fault]] = {}
    for fault in faults:
        grouped.setdefault((fault.kind, fault.namespace, fault.name), []).append(fault)
    return {key: Readiness.of(found[0].reason, [f.message for f in found]) for key, found in grouped.items()}
