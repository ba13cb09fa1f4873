"""A worker process: it reads work from standard input, and writes each result to standard output.

Each message is a pickle, after its length. The process ends when the replica closes the pipe, or kills it.
"""

import gc
import json
import pickle
import signal
import struct
import sys
import time
from contextlib import suppress

import podtailor.server.answers  # noqa: F401 (so that the first review needn't wait for the engine to load)
from podtailor.server.decision_log import exception_fields
from podtailor.server.review import BadReview, read_review

LENGTH = struct.Struct("!Q")


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # Sent to the whole group, these start the replica's drain.
        signal.signal(stop, signal.SIG_IGN)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    gc.freeze()  # Full collections would otherwise walk every imported module.
    gc.set_threshold(10_000)
    with suppress(BrokenPipeError):  # The replica has gone.
        while header := requests.read(LENGTH.size):
            reply = _work(requests.read(*LENGTH.unpack(header)))
            replies.write(LENGTH.pack(len(reply)) + reply)
            replies.flush()


def _work(request: bytes) -> bytes:
    function, body, arguments = pickle.loads(request)
    try:
        return pickle.dumps(function(read_review(body), *arguments))
    except BadReview as error:
        return pickle.dumps(error)


def _log_crash(_type: object, error: BaseException, _traceback: object) -> None:
    """Write a JSON line, as the replica does. Python's own report could quote a pod's env."""
    line = {"time": round(time.time(), 3), "level": "error", "message": "a worker process failed"}
    print(json.dumps(line | exception_fields(error)), file=sys.stderr)


if __name__ == "__main__":
    sys.excepthook = _log_crash
    main()
