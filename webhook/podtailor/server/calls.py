"""One HTTP call to the webhook, from its first byte to its answer."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum

from podtailor.policy.flyte import HELD
from podtailor.server.review import Review, read_review

# A body of up to this size is parsed on the event loop. The parser can't be stopped, and takes 3 ms at worst.
SMALL_BYTES = 64 * 2**10

# The longest that an API server waits for a webhook, and so the default for a caller that doesn't say.
MAX_TIMEOUT_SECONDS = 30
# Our 429 must arrive before the API server's own 500, on which Flyte may abort the execution.
SHARE_OF_TIMEOUT = 0.8

# An API server writes the request's uid and namespace ahead of the object. Quotes inside a JSON string are
# escaped, so the object's name, which comes between them, can't pass for either field.
_UID = re.compile(rb'"uid":\s*"([\w-]{1,128})"')
_NAMESPACE = re.compile(rb'"namespace":\s*"([\w.-]{1,253})"')
_LONGEST_MATCH = 1024
_LABELS = re.compile(rb'"labels":\s*\{[^}]*')  # The object's own come before those of any template.
_HELD_LABEL = re.compile(rb'"%b":\s*"true"' % re.escape(HELD).encode())
_TIMEOUT = re.compile(rb"\btimeout=(\d{1,2})s")


class ShedCause(StrEnum):
    """Why a call was given up. These are the values of a metric's label."""

    QUEUE_FULL = "queue_full"
    DEADLINE = "deadline"
    CALLER_GONE = "caller_gone"
    WORKER_DIED = "worker_died"


class Shed(Exception):
    """The call was given up before its answer was ready. `Call.shed` has the cause."""


class Call:
    """A request's body and deadline. Its uid and namespace can be read before the body is whole or parsed."""

    def __init__(
        self, body: bytes = b"", query: bytes = b"", hangup: Callable[[], Awaitable[object]] = asyncio.Future
    ) -> None:
        self.body: bytes | bytearray = body
        self.hangup = hangup  # completes when the caller has gone
        self.arrived = time.monotonic()
        self.shed: ShedCause | None = None
        self.timeout: asyncio.Timeout | None = None  # set while the call waits
        self.is_heavy = False  # whether any of its work was sent to a worker
        self._query = query
        self._review: Review | None = None
        self._namespace = ""
        self._searched = 0  # how much of the body is known to hold no namespace

    @property
    def namespace(self) -> str:
        """The request's namespace. It is empty for a cluster-scoped object, and until it has arrived."""
        if not self._namespace:
            if found := _NAMESPACE.search(self.body, self._searched):
                self._namespace = found[1].decode()
            else:
                self._searched = max(0, len(self.body) - _LONGEST_MATCH)
        return self._namespace

    @property
    def uid(self) -> str:
        return found[1].decode() if (found := _UID.search(self.body)) else ""

    @property
    def has_held_label(self) -> bool:
        """Whether the object has the label of `failurePolicy: Hold`, as far as the unparsed body shows."""
        return bool((labels := _LABELS.search(self.body)) and _HELD_LABEL.search(labels[0]))

    @property
    def patience(self) -> float:
        """The seconds from the call's arrival until it is given up."""
        timeout = int(found[1]) if (found := _TIMEOUT.search(self._query)) else MAX_TIMEOUT_SECONDS
        return min(timeout, MAX_TIMEOUT_SECONDS) * SHARE_OF_TIMEOUT

    def parse(self) -> Review:
        """Return the body as a review, which is kept until `forget_review`. Raises BadReview."""
        if self._review is None:
            self._review = read_review(self.body)
        return self._review

    def forget_review(self) -> None:
        self._review = None

    def give_up(self, cause: ShedCause) -> None:
        """Mark the call as shed, free all but the start of a large body, and end any wait."""
        self._namespace = self.namespace
        self.shed, self.body = self.shed or cause, self.body[:SMALL_BYTES]
        if self.timeout and not self.timeout.expired():
            self.timeout.reschedule(0)
