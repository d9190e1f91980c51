"""Calling a function in a child process, which passes on its progress, warnings and errors.

The parent pickles the function to the child's standard input, and closes that to interrupt it.
So the child also stops if the parent is killed.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import IO, TypeVar

from gfbf_env.support.progress import Progress

_Result = TypeVar("_Result")

# Ctrl-C in a terminal reaches both processes, and only the parent may act on it. SIG_IGN would
# be inherited by the child's own children.
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, lambda *_: None); "
    f"from {__name__} import serve; serve()"
)


def call_in_subprocess(
    function: Callable[[Progress], _Result], variables: Mapping[str, str], progress: Progress | None
) -> _Result:
    """`function(progress)`, in a new Python that has these environment variables too.

    Ctrl-C or SIGTERM raises KeyboardInterrupt in the function, and then here once it has ended.
    A second one interrupts its cleaning up.
    """
    environment = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    command, pipe = [sys.executable, "-P", "-c", _PROGRAM], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment)
        stack.callback(_stop, stack.enter_context(child))
        assert child.stdin and child.stdout
        _send(child.stdin, function)
        with contextlib.suppress(EOFError):
            while True:
                match pickle.load(child.stdout):
                    case "progress", done, total if progress:
                        progress(done, total)
                    case "warning", warning:
                        warnings.warn(warning, stacklevel=2)
                    case "error", error:
                        raise error
                    case "result", result:
                        return result
    raise ChildProcessError(f"the sweep's driver process ended with code {child.returncode}")


def serve() -> None:
    """The child's main function."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what it prints must not mix with its replies
    warnings.showwarning = lambda message, *_, **__: _send(replies, ("warning", message))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        function = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
        outcome = "result", function(lambda *counts: _send(replies, ("progress", *counts)))
    except (ValueError, OSError, KeyboardInterrupt) as error:
        outcome = "error", error
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # nothing is left to interrupt
    _send(replies, outcome)


def _send(pipe: IO[bytes], message: object) -> None:
    with contextlib.suppress(BrokenPipeError):  # reading shows that the other process has ended
        pipe.write(pickle.dumps(message))
        pipe.flush()


def _interrupt_at_end_of_input() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


def _stop(child: subprocess.Popen[bytes]) -> None:
    try:
        child.communicate()  # closes its input, and waits
    except KeyboardInterrupt:
        child.terminate()
        child.wait()
        raise
