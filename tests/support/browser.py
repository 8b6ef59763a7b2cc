"""Headless Chromium, found on PATH, with the network off."""

import shutil
from contextlib import contextmanager

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, path, address="", **options):
    """The page at `path`. It is an error if it logs anything, opens a dialog or asks for another resource."""
    defaults = {"offline": True, "viewport": {"width": 1280, "height": 800}}
    with browser.new_context(**defaults | options) as context:
        page, trouble = context.new_page(), []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(path.as_uri()) or trouble.append(sent.url))
        page.goto(path.as_uri() + address)
        yield page
        assert not trouble, trouble
