"""Headless Chromium, with everything that would contact the outside switched off."""

import shutil
from contextlib import contextmanager
from pathlib import Path

FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-gpu",
    # WebGL in software, for the 3-D and parallel plots.
    "--enable-unsafe-swiftshader",
]


def chromium():
    """The browser's path, or None."""
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def opened(browser, path, width=1280, height=800, before="", **options):
    """The page, once it is drawn. `page.troubles` gathers errors, dialogs and requests."""
    page = browser.new_page(viewport={"width": width, "height": height}, offline=True, **options)
    address = Path(path).resolve().as_uri()
    page.troubles = troubles = []

    def requested(request):
        if request.url != address and not request.url.startswith(("data:", "blob:")):
            troubles.append(f"request for {request.url}")

    page.on("request", requested)
    page.on("pageerror", lambda error: troubles.append(f"error: {error.stack or error}"))
    page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
    page.on("dialog", lambda dialog: (troubles.append("a dialog"), dialog.dismiss()))
    page.add_init_script(before)
    page.goto(address, timeout=120_000)
    page.wait_for_selector("body[data-drawn]", timeout=120_000)
    return page


def listed(page, title="id"):
    """One column of the explorer's table, as far as this page of it goes."""
    place = page.locator(".designs th").all_text_contents().index(title) + 1
    return page.locator(f".designs tbody td:nth-child({place})").all_text_contents()


def drag(page, box, start, end):
    """Between two places, given as shares of the box's width and height."""
    for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        act()


def click_on(page, mark):
    """Plotly's marks lie under the layer that takes the clicks."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
