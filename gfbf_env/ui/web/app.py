"""The web table over HTTP: a fixed set of files and calls, for this page alone."""

import asyncio
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from importlib import resources
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gfbf_env.records.record import MAX_RECORD_BYTES
from gfbf_env.render.faces import FACES, card_svg
from gfbf_env.render.view import HIDDEN
from gfbf_env.ui.web.games import Data, StaleError
from gfbf_env.ui.web.lobby import GoneError, Lobby

MAX_REQUEST_BYTES = 2 * MAX_RECORD_BYTES  # a record grows when it is quoted
_CALLS = ("menu", "new_game", "game", "move", "stop", "hint", "review", "frame", "odds")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_STATUSES: dict[type, int] = {GoneError: 404, StaleError: 409}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class App:
    """An ASGI application. `host` is the name that it was asked to listen on."""

    def __init__(self, lobby: Lobby, host: str) -> None:
        self._files = _files()
        self._calls: dict[str, Callable[[Data], Data]] = {
            f"/api/{name}": getattr(lobby, name) for name in _CALLS
        }
        self._hosts = {"localhost", host.lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except ClientDisconnect:
            return
        except asyncio.CancelledError:  # by Ctrl-C, while a bot was thinking
            response = _error(503, "The table has closed.")
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        path = request.scope["path"]
        if not self._is_ours(request):
            return _error(403, "This table answers only its own page, at its own address.")
        if request.method in ("GET", "HEAD") and path in self._files:
            body, kind = self._files[path]
            return Response(body, media_type=kind)
        if request.method != "POST" or path not in self._calls:
            return _error(404, "There is no such page.")
        # A form on another site can post text, but not JSON.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return _error(415, "Send JSON.")
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            return _error(413, f"A request needs a length of at most {MAX_REQUEST_BYTES >> 20} MB.")
        return await _in_own_thread(self._call, path, await request.body())

    def _is_ours(self, request: Request) -> bool:
        """Checking the host stops a site that has pointed its own name at this machine."""
        host = request.headers.get("host", "")
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        known = name in self._hosts or name == request.scope["server"][0]
        return known and request.headers.get("origin") in (None, f"http://{host}")

    def _call(self, path: str, body: bytes) -> Response:
        try:
            request = json.loads(body)
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            return _error(400, "Send a JSON object.")
        try:
            return _json(200, self._calls[path](request))
        except (ValueError, OSError) as error:
            return _error(_STATUSES.get(type(error), 400), str(error))


async def _in_own_thread(call: Callable[..., Response], *arguments: object) -> Response:
    """Python waits for a pool's threads before it exits, and a bot in one may never return."""
    reply: Future[Response] = Future()
    reply.set_running_or_notify_cancel()

    def run() -> None:
        try:
            reply.set_result(call(*arguments))
        except Exception as error:
            reply.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(reply)


def _files() -> dict[str, tuple[bytes, str]]:
    """Everything that is served, read once, so that no request leads to the disk."""
    files = {}
    for file in (resources.files(__package__) / "static").iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            files[f"/{file.name}"] = file.read_bytes(), kind
    for card in FACES:
        name = "back" if card == HIDDEN else card
        files[f"/cards/{name}.svg"] = card_svg(card).encode(), "image/svg+xml"
    return files | {"/": files["/index.html"]}


def _json(status: int, data: Data) -> Response:
    return Response(json.dumps(data), status, media_type="application/json")


def _error(status: int, message: str) -> Response:
    return _json(status, {"error": message})
