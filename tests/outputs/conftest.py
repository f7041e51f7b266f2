import pytest
from playwright.sync_api import sync_playwright

from tests.support.debian import program
from tests.support.waiting import PATIENCE


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def tab(browser):
    with browser.new_page() as page:
        page.set_default_timeout(1000 * PATIENCE)
        yield page
