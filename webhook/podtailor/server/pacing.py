"""Reads large bodies a few at a time, so that hundreds of them can't make one turn of the event loop long."""

import asyncio
from itertools import islice

from uvicorn.protocols.http.flow_control import FlowControl

# A connection is paused each time that this much of a body has arrived. Few pods are so large.
PACED_BYTES = 48 * 2**10
READERS_PER_TURN = 2


class Pacer:
    """Resumes a few paused connections in each turn of the event loop, in the order that they asked."""

    def __init__(self) -> None:
        self._waiting: dict[PacedFlow, None] = {}

    def add(self, flow: "PacedFlow") -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._resume_some)
        self._waiting[flow] = None

    def _resume_some(self) -> None:
        chosen = list(islice(self._waiting, READERS_PER_TURN))
        for flow in chosen:
            del self._waiting[flow]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._resume_some)
        for flow in chosen:
            flow.resume_now()


class PacedFlow(FlowControl):
    """uvicorn's flow control, but a paused connection resumes only in its turn."""

    def __init__(self, transport: asyncio.Transport, pacer: Pacer) -> None:
        super().__init__(transport)
        self._pacer = pacer

    def resume_reading(self) -> None:
        if self.read_paused:
            self._pacer.add(self)

    def resume_now(self) -> None:
        if not self._transport.is_closing():
            super().resume_reading()
