"""Writes the log as JSON lines on standard error, so that no user's text can forge a line.

A thread does the writing, so a pipe that is slow, closed or full loses log lines and never delays a review.
"""

import atexit
import logging
import os
import sys
import threading
import time
from typing import Any

import orjson

from podtailor.server import metrics
from podtailor.server.decision_log import exception_fields

# About 8,000 decisions: some seconds of a replica's highest rate.
MAX_PENDING_BYTES = 4 * 2**20
# Validation comes after admission, so even a pod's name can be megabytes long. A larger field is left out.
MAX_FIELD_BYTES = 32 * 2**10
# Lines gather for this long, so that a burst of pods wakes the writer once.
BATCH_SECONDS = 0.02
# An unread pipe must not keep the process from ending.
FLUSH_SECONDS = 2.0

_STANDARD_FIELDS = frozenset(vars(logging.makeLogRecord({}))) | {"message", "color_message"}


class LineWriter:
    """Writes lines to a file descriptor from a thread. What can't be written is dropped, and counted."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self._pending: list[bytes] = []
        self._pending_bytes = 0
        self._wake = threading.Event()
        self._is_closing = False
        self._is_mid_line = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def write(self, line: bytes) -> None:
        with self._lock:
            if self._pending_bytes + len(line) > MAX_PENDING_BYTES:
                metrics.LOG_LINES_DROPPED.inc()
                return
            if not self._pending:
                self._wake.set()
            self._pending.append(bytes(memoryview(line)))  # A copy is smaller than orjson's buffer.
            self._pending_bytes += len(line)

    def close(self) -> None:
        """Write the pending lines, waiting at most FLUSH_SECONDS."""
        with self._lock:
            self._is_closing = True
            self._wake.set()
        self._thread.join(FLUSH_SECONDS)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._wake.wait()
            time.sleep(BATCH_SECONDS)
            with self._lock:
                self._wake.clear()
                batch, is_last = b"".join(self._pending), self._is_closing
                self._pending, self._pending_bytes = [], 0
            self._send(batch)

    def _send(self, batch: bytes) -> None:
        sent = 0
        try:
            if self._is_mid_line:  # A disk that filled up cut the last line short.
                os.write(self._descriptor, b"\n")
                self._is_mid_line = False
            while sent < len(batch):
                sent += os.write(self._descriptor, memoryview(batch)[sent:])
                self._is_mid_line = not batch.endswith(b"\n", 0, sent)
        except OSError:
            metrics.LOG_LINES_DROPPED.inc(batch.count(b"\n", sent))


_writer: LineWriter | None = None


def configure(level: str) -> None:
    global _writer
    if sys.stderr:  # None if it was closed, and then its descriptor may be a socket's by now.
        _writer = LineWriter(sys.stderr.fileno())
        atexit.register(_writer.close)
    logging.basicConfig(level=level.upper(), handlers=[_JsonHandler()], force=True)
    logging.captureWarnings(True)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # It may quote a response, and a Secret is one.


def write(level: str, message: str, fields: dict[str, Any]) -> None:
    """Log one line without making a LogRecord, which would cost a tenth of a whole review."""
    # Integer division gives three decimals faster than `round(time, 3)` does.
    entry = {"time": time.time_ns() // 1_000_000 / 1000, "level": level, "message": message, **fields}
    try:
        if len(line := _encode(entry)) > MAX_FIELD_BYTES:
            kept = {key: value for key, value in entry.items() if len(_encode(value)) <= MAX_FIELD_BYTES}
            line = _encode(kept | {"truncated": True}) if len(kept) < len(entry) else line
    except orjson.JSONEncodeError:
        line = b""
    if line and _writer:
        _writer.write(line)
    else:
        metrics.LOG_LINES_DROPPED.inc()


def _encode(value: object) -> bytes:
    return orjson.dumps(value, default=str, option=orjson.OPT_APPEND_NEWLINE)


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info and record.exc_info[1]:
            fields |= exception_fields(record.exc_info[1])
        try:
            write(record.levelname.lower(), record.getMessage(), {"logger": record.name, **fields})
        except Exception:  # `handleError` would write to standard error itself, and could block.
            metrics.LOG_LINES_DROPPED.inc()
