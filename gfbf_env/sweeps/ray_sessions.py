"""Starting a Ray that talks to this machine only, or joining a cluster, and training there.

Ray reads its address mode on import and its token on first use, and keeps both for the life of
the process. So each sweep's driver is a new process, which leaves the caller's Ray as it was.
"""

import contextlib
import functools
import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from gfbf_env.support.checks import brief
from gfbf_env.support.progress import Progress
from gfbf_env.sweeps.plans import Plan
from gfbf_env.sweeps.subprocesses import call_in_subprocess

# Ray asks a metadata server about any TPU that it finds.
NO_TPU = {"TPU": 0}
# Otherwise Ray takes the address by which it would reach a public DNS server, on Linux too.
_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Otherwise, under `uv run`, Ray uploads the working folder and has uv install it for the workers.
_UV_VARIABLE = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_CONNECT_SECONDS = 10


def train_on_ray(
    folder: Path, plan: Plan, address: str | None, cores: int | None, progress: Progress | None
) -> dict[Path, str]:
    """As `train_all`. A connection that the caller has made is used as it is, and left open."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        from gfbf_env.sweeps.tasks import train_all

        if address is not None or cores is not None:
            raise ValueError("this program is connected to Ray already: give no address or cores")
        return train_all(folder, plan, progress, may_grow=True)
    with ray_variables(address) as variables:
        driver = functools.partial(_drive, folder, plan, address, cores)
        return call_in_subprocess(driver, variables, progress)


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


def _drive(
    folder: Path, plan: Plan, address: str | None, cores: int | None, progress: Progress
) -> dict[Path, str]:
    import ray

    from gfbf_env.sweeps.tasks import one_line, train_all

    own: dict = {"num_cpus": cores, "resources": dict(NO_TPU), "include_dashboard": False}
    with contextlib.ExitStack() as stack:
        stack.callback(ray.shutdown)
        try:
            # "local" also overrules RAY_ADDRESS.
            ray.init(address or "local", logging_level=logging.ERROR, **({} if address else own))
        except (ConnectionError, RuntimeError) as error:
            wanted = f"join the Ray cluster at {brief(address)}" if address else "start Ray"
            raise ValueError(f"cannot {wanted}: {one_line(error)}") from None
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # ray.init sets its own
        return train_all(folder, plan, progress, may_grow=address is not None)


def _reachable_host(address: str) -> str | None:
    """Ray would retry a wrong address for minutes."""
    if address == "auto":
        return None
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise ValueError(f"a Ray address is HOST:PORT or auto, not {brief(address)}") from None
    except OSError as error:
        raise ValueError(f"no Ray cluster answers at {brief(address)}: {error}") from None
    return parts.hostname
