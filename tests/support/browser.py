"""Headless Chromium, with a record of all that a page asks for and complains about."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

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
