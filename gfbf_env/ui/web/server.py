"""Listening for the browser."""

import asyncio
import ipaddress
import socket
import warnings
from concurrent.futures import ThreadPoolExecutor, wait

import uvicorn

from gfbf_env.support.checks import brief, check_integer
from gfbf_env.ui.web.app import App
from gfbf_env.ui.web.lobby import Lobby

DEFAULT_PORT = 8642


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
