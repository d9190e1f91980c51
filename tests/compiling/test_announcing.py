import itertools
import logging
import threading
import types

import pytest

from gfbf_env.compiling import announcing


@pytest.fixture
def heard(monkeypatch):
    monkeypatch.setattr(announcing, "_waited", 0.0)
    event, handler = threading.Event(), logging.Handler()
    handler.emit = lambda record: event.set()
    monkeypatch.setattr(logging.getLogger("gfbf_env"), "handlers", [handler])
    return event


def test_a_long_compile_says_so_while_it_lasts(heard, monkeypatch, caplog):
    monkeypatch.setattr(announcing, "QUIET_SECONDS", 0.01)
    with announcing.announced("the.module"):
        assert heard.wait(30)
    assert caplog.messages[0].startswith("Compiling the.module")


def test_short_compiles_are_silent_until_they_add_up(heard, monkeypatch):
    monkeypatch.setattr(announcing, "QUIET_SECONDS", 3000)
    clock = types.SimpleNamespace(monotonic=itertools.count(step=1000).__next__)
    monkeypatch.setattr(announcing, "time", clock)
    for _ in range(3):
        with announcing.announced("short"):
            pass
    assert not heard.is_set()
    with announcing.announced("one more"):
        assert heard.wait(30)
