"""Starting a Ray that talks to this machine only, or joining a cluster."""

import contextlib
import logging
import os
import secrets
import signal
import site
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from gfbf_env.support.checks import brief

# Ray asks a metadata server about any TPU that it finds.
NO_TPU = {"TPU": 0}
# Otherwise Ray takes the address by which it would reach a public DNS server, on Linux too.
_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Otherwise, under `uv run`, Ray uploads the working folder and has uv install it for the workers.
_UV_VARIABLE = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_CONNECT_SECONDS = 10


@contextlib.contextmanager
def ray_variables(address: str | None) -> Iterator[dict[str, str]]:
    """The environment variables for a process that will use Ray. Set them before it imports Ray.

    With no address, its nodes stay on loopback, and neither report nor look anything up.
    """
    without_uv = {_UV_VARIABLE: os.environ.get(_UV_VARIABLE, "0")}
    if address is not None:
        yield without_uv | (_ON_LOOPBACK if _reachable_host(address) in _LOOPBACK_HOSTS else {})
        return
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks three clouds where it runs, even with its reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            **without_uv,
            **_ON_LOOPBACK,
            "RAY_USAGE_STATS_ENABLED": "0",
            # A head that ray.init did not start would still report that its reports are off.
            "RAY_USAGE_STATS_REPORT_URL": "",
            "ORT_DISABLE_TELEMETRY": "1",  # onnxruntime has reports of its own
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "HOME": home,
            "USERPROFILE": home,
            # Workers still need the packages and the caches of the real home.
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        }


@contextlib.contextmanager
def ray_session(address: str | None, cores: int | None) -> Iterator[None]:
    """A connection to the cluster at `address`, or to a new local Ray. SIGTERM acts as Ctrl-C."""
    import ray

    try:
        if address is None:
            # "local" also overrules RAY_ADDRESS.
            ray.init(
                "local",
                num_cpus=cores,
                resources=dict(NO_TPU),
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
        else:
            _join(address)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # ray.init sets its own
        yield
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:300]
        raise ValueError(f"cannot join the Ray cluster at {brief(address)}: {reason}") from None


def _reachable_host(address: str) -> str | None:
    """Ray would retry a wrong address for minutes."""
    if address == "auto":
        return None
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise ValueError(f"a Ray address is HOST:PORT or auto, not {brief(address)}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ValueError(f"no Ray cluster answers at {brief(address)}: {error}") from None
    return host
