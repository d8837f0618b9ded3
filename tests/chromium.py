"""Headless Chromium, for a fixture to yield from."""

import shutil

import pytest

FLAGS = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]


def browser_tabs():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        tabs = browser.new_context(viewport={"width": 320, "height": 240})  # Drawing on a CPU is slow.
        tabs.set_default_timeout(180_000)
        yield tabs
        browser.close()
