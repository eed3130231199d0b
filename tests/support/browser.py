"""The live page in a real browser, used as a person would."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from support.needs import node_module

SIZES = {
    "desktop": {"width": 1280, "height": 900},
    "tablet": {"width": 820, "height": 1100},
    "phone": {"width": 360, "height": 700},
}
PASSWORD = "a long password"
# The browser logs these by itself. They are the daemon's refusals and absences, which the page has to deal with.
_EXPECTED = re.compile(r"Failed to load resource: (the server responded with a status of 4|net::ERR_).*/api/")

expect.set_options(timeout=30_000)


@contextmanager
def tab(browser, size="desktop", **options):
    """Give a page with cookies of its own. An error of its scripts, or one on its console, fails the test."""
    faults = []

    def note(message):
        if message.type == "error" and not _EXPECTED.match(line := f"{message.text} {message.location['url']}"):
            faults.append(line)

    with browser.new_context(viewport=SIZES[size], **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note)
        yield page
    assert faults == []


def visit(page, address, screen=""):
    """Open a screen, such as `trends?hours=1`, and wait until all of it has come."""
    page.goto(f"{address}/#/{screen}")
    page.evaluate("() => new Promise(requestAnimationFrame)")
    expect(page.locator("footer")).to_be_attached()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def form(page, title):
    return page.get_by_role("dialog", name=title)


def fill_in(page, title, **fields):
    """Fill in the form with this title, and submit it."""
    for name, text in fields.items():
        form(page, title).locator(f"[name='{name}']").fill(str(text))
    form(page, title).locator(".primary").click()


def finish(page, title, **fields):
    """Fill in a form, and wait until the daemon has taken it."""
    fill_in(page, title, **fields)
    expect(form(page, title)).to_have_count(0)


def log_in(page, name):
    button(page, "Log in").click()
    finish(page, "Log in", name=name, password=PASSWORD)


def fits(page):
    """Return whether the page needs no scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def serious_faults(page):
    """Return what axe finds that is serious or worse."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(node_module("axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(found => found.violations)")
    return [
        (fault["id"], node["html"][:200], node["failureSummary"])
        for fault in found
        for node in fault["nodes"]
        if fault["impact"] in ("serious", "critical")
    ]
