"""A real Chromium. Screenshots are left in each test's temporary folder."""

import contextlib
import shutil

import pytest
from web_page import SIZES, Server, settled

from gfbf_env.ui.web import games


@pytest.fixture(autouse=True, scope="module")
def patient_server():
    """A reply then holds the bots' moves, however slow the machine is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(games, "PATIENCE", 120)
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need chromium on PATH: .ci/browser installs it"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a page on a new `page.server`. No page may raise, or fetch anything from elsewhere."""
    faults = []

    def open_page(table, size="desktop", pace="0", wait=True):
        server = Server(table)
        stack.callback(server.stop)
        url = server.url
        context = browser.new_context(viewport=SIZES[size], has_touch=size != "desktop")
        stack.callback(context.close)
        context.add_init_script(f"if (location.host) localStorage.pace ??= '{pace}'")
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda request: url[:-1] in request.url or faults.append(request))
        page = context.new_page()
        page.server = server
        page.goto(url)
        return settled(page) if wait else page

    with contextlib.ExitStack() as stack:
        yield open_page
    assert not faults
