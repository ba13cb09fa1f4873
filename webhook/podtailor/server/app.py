"""The HTTP routes, which read a body, hand it to Admission, and send back the answer."""

import asyncio
from collections.abc import Callable
from functools import partial

import orjson
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from podtailor.server.admission import Admission
from podtailor.server.answers import Route
from podtailor.server.calls import SMALL_BYTES, Call, Shed
from podtailor.server.review import BadReview

# A review holds the object twice on an update, and the API server takes objects of up to 3 MiB.
MAX_BODY_BYTES = 8 * 2**20


class BodyTooLarge(BadReview):
    status = 413

    def __init__(self) -> None:
        super().__init__("the body is larger than the limit of 8 MiB")


def create_app(admission: Admission, ready: Callable[[], bool]) -> ASGIApp:
    reviews = {f"/{route}": _ReviewRoute(admission, route) for route in Route}
    api = FastAPI(openapi_url=None)
    for path, route in reviews.items():
        api.router.add_route(path, route, methods=["POST"])  # type: ignore[arg-type]

    @api.get("/healthz")
    async def healthz() -> PlainTextResponse:
        return PlainTextResponse("ok")

    @api.get("/readyz")
    async def readyz() -> PlainTextResponse:
        return PlainTextResponse("ok") if ready() else PlainTextResponse("not ready", 503)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # A review needs none of FastAPI's middleware, which costs about as much as deciding on a pod.
        route = reviews.get(scope["path"]) if scope.get("method") == "POST" else None
        await (route or api)(scope, receive, send)

    return app


class _ReviewRoute:
    def __init__(self, admission: Admission, route: Route) -> None:
        self._admission, self._route = admission, route

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(query=scope["query_string"], hangup=partial(_hangup, receive))
        try:
            if not await self._read_body(call, scope, receive):
                return
            status, body = 200, await self._admission.answer(call, self._route)
        except Shed:  # uvicorn discards whatever has yet to arrive of the body.
            status, body = self._admission.answer_shed(call, self._route)
        except BadReview as error:
            status, body = error.status, orjson.dumps({"message": str(error)})
        finally:
            self._admission.queue.release(call)
            call.forget_review()
        await asyncio.sleep(0)  # Batching the writes of one loop turn serves a tenth more reviews.
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _read_body(self, call: Call, scope: Scope, receive: Receive) -> bool:
        """Read the body, and return False if the caller hung up. A large one is queued as it arrives."""
        message = await receive()
        call.body = message.get("body", b"")
        if message.get("more_body"):
            if int(dict(scope["headers"]).get(b"content-length", 0)) > MAX_BODY_BYTES:
                raise BodyTooLarge
            call.body = bytearray(call.body)
        while message.get("more_body"):
            if len(call.body) > SMALL_BYTES:
                self._admission.queue.count(call)
            message = await receive()
            if call.shed:
                raise Shed
            call.body += message.get("body", b"")
            if len(call.body) > MAX_BODY_BYTES:
                raise BodyTooLarge
        return bool(message["type"] == "http.request")


async def _hangup(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
