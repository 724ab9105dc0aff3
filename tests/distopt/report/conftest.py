import pytest
from support.browser import chromium, launched, opened

import distopt as do


@pytest.fixture(scope="module")
def browser():
    if not chromium():
        pytest.skip("Chromium is not on the PATH (on Debian: apt-get install chromium).")
    with launched() as browser:
        yield browser


@pytest.fixture
def show(browser):
    """Opens a report. Any error in the page, or request from it, fails the test."""
    pages = []

    def show(studies, path=None, **options):
        path = do.write_report(studies, path)
        pages.append(
            opened(browser, path, permissions=["clipboard-read", "clipboard-write"], **options)
        )
        pages[-1].set_default_timeout(120_000)
        return pages[-1]

    yield show
    troubles = [trouble for page in pages for trouble in page.troubles]
    for page in pages:
        page.close()
    assert not troubles
