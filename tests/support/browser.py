"""The dashboard, and headless Chromium to look at it."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.waiting import eventually

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "install Chromium, so that `chromium` is on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


def start_dashboard(bayplan, *arguments):
    """Return the process and its URL."""
    process = bayplan.start("dashboard", "--listen=127.0.0.1:0", *arguments)
    return process, eventually(lambda: re.search(r"http://\S+/\n", process.log))[0].strip()
