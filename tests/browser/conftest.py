"""Chromium, found on PATH or at CHROMIUM. With SCREENSHOTS set to a folder, `shot` saves pictures there."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.support.api import PASSWORD

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_REPORT = """addEventListener("securitypolicyviolation", (event) => reportViolation(
    `${location.pathname} breaks ${event.effectiveDirective}: ${event.blockedURI}` +
    ` at ${event.sourceFile}:${event.lineNumber}`
), true)"""


@pytest.fixture(scope="session")
def chromium():
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    assert path, "Install Chromium, or set CHROMIUM to its path."
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop in the tests' thread
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def site(clock, processes):
    """A real web node on the tests' database. Workers' work is done with `tests.support.bus.work`."""
    return processes.serve("web", STEPWELL_ADMIN_TOKEN=None)


@pytest.fixture
def faults():
    """Script errors, breaches of the content security policy, and requests to other hosts. Any one fails the test."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def visit(chromium, faults):
    """Opens a page in a new window, signed in."""
    windows = []

    def guard(route):
        address = urlsplit(route.request.url)
        if address.hostname == "127.0.0.1" or address.scheme in ("chrome", "chrome-extension"):  # its own PDF viewer
            route.continue_()
        else:
            faults.append(f"loads {route.request.url}")
            route.abort()

    def open_page(url, username=None, password=PASSWORD, **window):
        windows.append(chromium.new_context(**{"viewport": {"width": 1360, "height": 900}, **window}))
        windows[-1].expose_function("reportViolation", lambda text: faults.append(text))
        windows[-1].add_init_script(_REPORT)
        windows[-1].route("**/*", guard)
        windows[-1].on("weberror", lambda failure: faults.append(str(failure.error)))
        page = windows[-1].new_page()
        page.on("response", lambda reply: "/static/" in reply.url and reply.status >= 400 and faults.append(reply.url))
        page.goto(url)
        if username:
            page.get_by_label("Username").fill(username)
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_load_state()
        return page

    yield open_page
    for window in windows:
        window.close()


@pytest.fixture
def shot():
    def save(page, name):
        if folder := os.environ.get("SCREENSHOTS"):
            page.wait_for_load_state()
            page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)

    return save
