"""The web table over HTTP: a fixed set of files and calls, for this page alone."""

import asyncio
import ipaddress
import json
import socket
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from importlib import resources
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gfbf_env.records.record import MAX_RECORD_BYTES
from gfbf_env.render.faces import FACES, card_svg
from gfbf_env.render.view import HIDDEN
from gfbf_env.support.checks import brief, check_integer
from gfbf_env.ui.web.games import StaleError
from gfbf_env.ui.web.lobby import GoneError, Lobby

DEFAULT_PORT = 8642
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


def serve(lobby: Lobby, host: str, port: int | None) -> None:
    """Serve until interrupted."""
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            warnings.warn(f"anyone who can reach {address} can use this table", stacklevel=2)
        server = make_server(lobby, host)
        name = f"[{host}]" if ":" in host else host
        # The server's event loop gets its own thread, since a notebook already runs one in this.
        with server.capture_signals(), ThreadPoolExecutor(1) as pool:
            try:
                running = pool.submit(asyncio.run, server.serve([listener]))
                url = f"http://{name}:{port}/"
                print(f"Open {url} in your browser. Ctrl-C closes the table.", flush=True)
                while not running.done():
                    wait([running], timeout=0.2)  # on Windows, an endless wait misses Ctrl-C
            finally:
                server.should_exit = True
            running.result()


def make_server(lobby: Lobby, host: str) -> uvicorn.Server:
    config = uvicorn.Config(
        App(lobby, host),
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int | None) -> socket.socket:
    if not isinstance(host, str) or not host:
        raise ValueError(f"host must be an address, such as 127.0.0.1, not {brief(host)}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = (DEFAULT_PORT, 0) if port is None else (check_integer("port", port, 0, 65535),)
    for each in ports:
        try:
            return socket.create_server((host, each), family=family)
        except OSError as error:
            cause = error.strerror
    raise ValueError(f"cannot listen on {host}, port {ports[0]}: {cause}")


class App:
    """An ASGI application. `host` is the name that it was asked to listen on."""

    def __init__(self, lobby: Lobby, host: str) -> None:
        self._files = _files()
        self._calls = {f"/api/{name}": getattr(lobby, name) for name in _CALLS}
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
            return Response(json.dumps(self._calls[path](request)), media_type="application/json")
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


def _error(status: int, message: str) -> Response:
    return Response(json.dumps({"error": message}), status, media_type="application/json")
