"""The page when things go wrong: many alarms, a stopped instrument, and a daemon that is away."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from support.browser import PASSWORD, button, fits, log_in, serious_faults, tab, visit
from support.certificates import make_certificate
from support.in_process import output
from support.spectra import measure, two_column
from titerwatch.simulation.qualify.influxd import free_port
from titerwatch.simulation.qualify.waiting import wait_for

ZONE = "America/New_York"


def local(seconds):
    return f"{datetime.fromtimestamp(seconds, ZoneInfo(ZONE)):%Y-%m-%d %H:%M:%S}"


@pytest.mark.long
def test_a_value_outside_its_limits_or_below_zero_does_not_look_normal_and_a_bad_one_is_not_shown(line, page, rng):
    line.configure(monitor={"limits": {"glucose": {"high": 11}}}, web={"port": 0, "title": "<i>Suite 4</i>"}).start()
    visit(page, line.status()["page"])
    expect(page.locator("h1")).to_have_text("<i>Suite 4</i>")
    line.play(12)
    expect(page.locator(".process.out")).to_contain_text("Above the upper limit of 11")
    expect(page.locator(".verdict")).to_contain_text("Measurement good")
    assert line.play(-0.2)[0].value < 0
    expect(page.locator(".process.warning")).to_contain_text("Below zero")
    line.drop("dark.txt", two_column(measure(10, rng) / 10))
    expect(page.locator(".reasons")).to_contain_text("signal too weak")
    expect(page.locator(".value")).to_have_text("\u2013 g/L")
    line.drop("notes.txt", b"some notes")
    visit(page, line.status()["page"], "health")
    expect(page.get_by_role("table", name="Unread files")).to_contain_text("notes.txtunknown format")


@pytest.mark.long
def test_a_stale_value_is_unmistakable_and_a_wall_screen_outlasts_a_restart(line, browser):
    make_certificate(line.folder, "site", "urn:site")
    web = {"port": free_port(), "certificate": "site.crt", "private_key": "site.key"}
    line.configure(monitor={"silence_seconds": 1}, web=web)
    output("user", line.config, "wall", "--role", "viewer", input=f"{PASSWORD}\n")
    acquired = int(time.time()) - 6 * 3600
    output("batch", line.config, "B1", "--from", datetime.fromtimestamp(acquired - 60, ZoneInfo(ZONE)).isoformat())
    line.drop("last.txt", two_column(measure(10, line.rng)), seconds=acquired)
    line.start().results(1)
    output("batch", line.config, "B2")
    with tab(browser, "phone", ignore_https_errors=True, timezone_id=ZONE) as page:
        page.goto(f"{line.status()['page']}/#/trends")
        log_in(page, "wall")
        expect(page.locator(".stale .age")).to_have_text("STALE: 6 h old")
        expect(page.locator(".stale")).to_contain_text("of batch B1")
        assert "good" not in page.inner_text(".stale")
        expect(page.locator(".banner")).to_contain_text(f"since {local(acquired)}")
        [before] = line.status()["alarms"]

        line.stop()
        page.locator("footer").scroll_into_view_if_needed()
        expect(page.get_by_text("NOT LIVE", exact=True)).to_be_in_viewport(ratio=1)
        assert (page.evaluate("scrollY") > 0, serious_faults(page)) == (True, [])
        line.start()
        expect(page.locator("footer")).to_contain_text("Live at")
        expect(page.locator(".banner")).to_contain_text(f"since {local(acquired)}")
        assert line.status()["alarms"] == [before]


@pytest.mark.long
def test_fifty_monitors_fit_a_wall_and_their_alarms_are_counted_and_in_order(line, browser):
    limits = [{"high": 20}] * 40 + [{"warn_high": 11}] * 4 + [{"high": 11}] * 6
    monitors = {
        f"tank{number:02}": {"sources": ["probe"], "model": "model.onnx", "limits": {"glucose": limit}}
        for number, limit in enumerate(limits)
    }
    line.configure(monitors=monitors, web={"port": 0}, workers=1).start().play(10, 12, 12, 12)
    wait_for(lambda: len(line.status()["alarms"]) == 10, "the alarms")
    address = line.status()["page"]
    with tab(browser, color_scheme="dark") as page:
        page.set_viewport_size({"width": 1920, "height": 1080})
        visit(page, address)
        expect(page.locator(".tile .badge")).to_have_text(["■ high"] * 6 + ["◆ low"] * 4)
        expect(page.locator(".tile").nth(9)).to_contain_text("warning")
        expect(page.locator(".tile").last).to_be_in_viewport(ratio=1)
        assert serious_faults(page) == []
        page.get_by_label("Find a monitor").fill("k07")
        expect(page.locator(".tile h2")).to_have_text(["tank07"])
    with tab(browser, "phone") as page:
        visit(page, address)
        expect(page.locator(".banner .badge")).to_have_text(["■ 6 high", "◆ 4 low"])
        assert page.locator(".tile").first.bounding_box()["y"] < 200
        page.locator(".banner").click()
        expect(page.locator(".alarm .badge")).to_have_text(["■ high"] * 6 + ["◆ low"] * 4)
        assert (fits(page), serious_faults(page)) == (True, [])

        line.play(*[10] * 5)
        expect(page.locator("h2")).to_have_text(["Cleared, but not acknowledged (10)"])
        button(page, "Menu").click()
        page.get_by_role("link", name="History").click()
        page.get_by_label("Show").select_option("alarms")
        expect(page.locator("tr.entry")).to_have_count(20)
        page.get_by_label("Priority").select_option("low")
        expect(page.locator("tr.entry")).to_have_count(8)
