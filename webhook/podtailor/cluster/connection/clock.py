"""The API server's clock."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

# A Date header is whole seconds, and arrives late. If our own clock is this close to it, ours is better.
MAX_SKEW_SECONDS = 60


class ServerClock:
    """The API server's time, from the Date header of its last answer."""

    def __init__(self) -> None:
        self._offset: float | None = None  # from the monotonic clock, which never jumps

    def set(self, date: str | None) -> None:
        with suppress(ValueError):
            self._offset = parsedate_to_datetime(date or "").timestamp() - time.monotonic()

    def now(self) -> float:
        """Return the Unix time by our own clock, unless the API server's is far from it."""
        ours = time.time()
        theirs = ours if self._offset is None else time.monotonic() + self._offset
        return ours if abs(ours - theirs) < MAX_SKEW_SECONDS else theirs
