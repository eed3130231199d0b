"""Looking things up on the page, in a real browser. The tests share one daemon, and change nothing in it."""

import csv
import re
import time
from datetime import datetime
from urllib.parse import parse_qs
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from support.browser import SIZES, button, fill_in, finish, fits, serious_faults, tab, visit
from support.in_process import output
from support.site import BATCHES, HOUR, PLATES, READINGS, Site, stamp

ZONE = "Asia/Tokyo"
SCREENS = (
    *("", "alarms", "trends?monitor=line&hours=24", "trends?monitor=pilot", "plates?monitor=wells", "fields"),
    *("batches", "overlay?monitor=line&batch=B01&batch=B02", "calibration?monitor=line", "history", "health"),
)
# For each of some shares of a plot's width, the highest and lowest share of its height at which the line is drawn.
LINE_AT = """(plot, shares) => {
    const canvas = plot.querySelector("canvas");
    const [whole, area] = [canvas, plot.querySelector(".u-over")].map(part => part.getBoundingClientRect());
    return shares.map(share => {
        const x = area.left - whole.left + share * area.width;
        const { data } = canvas.getContext("2d").getImageData(x, area.top - whole.top, 1, area.height);
        const isBlue = row => data[4 * row + 3] > 60 && data[4 * row + 2] > data[4 * row] + 80;
        return [...Array(data.length / 4).keys()].filter(isBlue).map(row => 1 - row / area.height);
    });
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, model_path):
    with Site(tmp_path_factory.mktemp("site"), model_path).running() as site:
        site.fill()
        site.lab_times = site.time_of(11, 2) + 100, int(time.time()) - 20  # the second is after the last reading
        lines = [f"grab{number},{stamp(drawn)},11" for number, drawn in enumerate(site.lab_times)]
        (sheet := site.folder / "lab.csv").write_text("\n".join(["sample,time,glucose", *lines]))
        output("lab", site.config, sheet, "--monitor", "line")
        sheet.write_text("sample,glucose\nplate2 B2,10.1\n")
        output("lab", site.config, sheet, "--monitor", "wells")
        yield site


def local(seconds):
    return f"{datetime.fromtimestamp(seconds, ZoneInfo(ZONE)):%Y-%m-%d %H:%M:%S}"


def show_span(page, site, start, end):
    visit(page, site.address, f"trends?monitor=line&start={start}000000&end={end}000000")


def span_shown(page):
    query = parse_qs(page.evaluate("location.hash").split("?")[1])
    return [int(query[key][0]) / 1e6 for key in ("start", "end")]


def place(page, across, up):
    """Return the pixel at these shares of the first plot's width and height."""
    box = page.locator(".u-over").first.bounding_box()
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def test_a_calm_wall_shows_each_monitor_and_needs_no_internet(site, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{site.address}/?hours=6")
    tile = page.get_by_role("region", name="line")
    expect(tile.locator(".value")).to_have_text(f"{site.results_of('line')[-1].value:.4g} g/L")
    expect(tile).to_contain_text(re.compile(r"min ago · of batch B12 · limits 8 to 12"))
    assert tile.locator(".spark path").last.get_attribute("d").count("M") == 3  # batches
    expect(page.get_by_role("region", name="pilot")).to_contain_text("Measure a sample with spare")
    assert page.locator(".tile.alarmed, .stale, .process.out").count() == 0
    assert all(url.startswith(site.address) for url in requests)


def test_an_event_is_found_by_dates_and_zoom_and_has_a_link_and_a_csv(site, browser):
    start, end = site.time_of(1, 0) - 60, site.time_of(2, READINGS)
    with tab(browser, timezone_id=ZONE) as page:
        visit(page, site.address, "trends?monitor=line")
        button(page, "Dates").click()
        typed = [local(moment).replace(" ", "T").removesuffix(":00") for moment in (start, end)]
        fill_in(page, "Choose dates", start=typed[1], end=typed[0])
        expect(page.get_by_role("alert")).to_have_text("The end must be after the start.")
        finish(page, "Choose dates", start=typed[0], end=typed[1])
        page.reload()
        expect(page.locator("summary")).to_have_text(f"{2 * READINGS} results")
        with page.expect_download() as download:
            page.get_by_role("link", name="Save as CSV").click()
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        times = [site.time_of(batch, reading) for batch in (1, 2) for reading in range(READINGS)]
        assert [row[f"acquired ({ZONE})"] for row in rows] == list(map(local, times))

        page.mouse.move(*place(page, 0.25, 0.5))
        cursors = page.locator(".u-cursor-x").evaluate_all("lines => lines.map(line => line.style.transform)")
        assert (len(cursors), len(set(cursors)), "(-" in cursors[0]) == (2, 1, False)
        page.mouse.down()
        page.mouse.move(*place(page, 0.5, 0.5), steps=3)
        page.mouse.up()
        quarter = (end - start) / 4
        assert span_shown(page) == pytest.approx([start + quarter, start + 2 * quarter], abs=30)
        expect(page.locator(".caption")).not_to_contain_text(local(start))
        button(page, "Earlier").click()
        assert span_shown(page) == pytest.approx([start + quarter / 2, start + 1.5 * quarter], abs=30)


def test_a_gap_is_left_blank_and_an_outlier_flattens_nothing(site, page):
    show_span(page, site, site.time_of(1, 0), site.time_of(3, 0))
    measured, paused = page.locator(".plot").first.evaluate(LINE_AT, [0.6, 0.35])
    assert (bool(measured), paused) == (True, [])
    [usual_q] = page.locator(".plot").last.evaluate(LINE_AT, [0.6])
    assert max(result.q for result in site.results_of("line")) > 1000
    assert min(usual_q) > 0.14  # of the height, where zero is at a tenth


def test_a_process_variable_shares_the_time_axis(site, page):
    """The site has no control system, so the variable is added to the daemon's answer."""
    start, end = site.time_of(2, 0), site.time_of(2, 4)
    variables = {"temperature": [[start * 10**6, 36.5], [site.time_of(2, 2) * 10**6, 37]]}
    page.route("**/api/trend*", lambda route: route.fulfill(json=route.fetch().json() | {"variables": variables}))
    show_span(page, site, start, end)
    plot = page.locator(".plot", has_text="temperature")
    plot.locator(".u-over").hover()
    expect(plot.locator(".readout")).to_contain_text(re.compile(r"· 37$"))
    assert len({area.bounding_box()["x"] for area in page.locator(".u-over").all()}) == 1


def test_a_lab_point_has_its_own_time_also_after_the_last_reading_and_on_a_plate(site, browser):
    start, end = site.time_of(11, 0), site.lab_times[1] + 60
    with tab(browser, timezone_id=ZONE) as page:
        show_span(page, site, start, end)
        for number, drawn in enumerate(site.lab_times):
            page.mouse.move(*place(page, (drawn - start) / (end - start), 0.7))
            expect(page.locator(".readout").first).to_contain_text(f"{local(drawn)} · lab sample grab{number} · 11 g/L")
        visit(page, site.address, "trends?monitor=wells")
        expect(page.locator(".key", has_text="lab")).to_have_count(1)


@pytest.mark.parametrize("size", ["desktop", pytest.param("phone", marks=pytest.mark.long)])
def test_any_plate_is_reached_and_a_click_opens_that_well(site, browser, size):
    with tab(browser, size) as page:
        visit(page, site.address, "plates?monitor=wells")
        for plate in reversed(range(1, PLATES)):
            expect(page.locator(".origin")).to_contain_text(f"plate{plate}.csv")
            button(page, "Earlier").click()
        expect(button(page, "Earlier")).to_be_disabled()
        page.locator(".well", has_text="H12").click()
        expect(page.locator("h2").first).to_contain_text("plate0 H12")


@pytest.mark.long
def test_an_assay_shows_its_curve_and_whether_it_passes(site, page):
    visit(page, site.address, "plates?monitor=elisa")
    expect(page.locator(".plate-verdict")).to_have_text("✓ The plate passes")
    expect(page.locator(".key")).to_have_text(["curve", "standard", "sample"])
    button(page, "Earlier").click()
    expect(page.locator(".plate-verdict")).to_contain_text("The plate fails The control QC reads 40")
    assert serious_faults(page) == []


@pytest.mark.long
def test_the_keyboard_leads_from_the_wall_to_a_points_spectrum_and_contributions(site, page):
    def tab_to(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if text in page.evaluate("document.activeElement.textContent"):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {text}")

    visit(page, site.address)
    tab_to("line")
    expect(page.get_by_role("main", name="Trends")).to_be_focused()
    show_span(page, site, site.time_of(1, 0), site.time_of(1, 4))
    expect(page.locator("summary")).to_have_text("5 results")
    tab_to("5 results")
    expect(page.locator("details a")).to_have_count(5)
    tab_to(stamp(site.time_of(1, 3))[11:19])
    expect(page.get_by_role("main", name="Result")).to_be_focused()
    expect(page.locator(".finding")).to_contain_text(re.compile(r"differs most at 59\d to 62\d"))
    expect(page.locator(".explanation")).to_contain_text("The model gives the same numbers")
    [band, elsewhere] = page.locator(".explanation .plot").first.evaluate(LINE_AT, [(610 - 402) / 594, 0.8])
    assert max(band) > 0.5 > max(elsewhere, default=0)
    assert serious_faults(page) == []


@pytest.mark.long
def test_an_errand_that_fails_is_not_asked_for_again_until_a_person_does(site, page):
    asked = []
    page.route("**/api/errand*", lambda route: (asked.append(route.request.url), route.abort()))
    page.clock.install()
    visit(page, site.address, "result?id=1")
    expect(button(page, "Try again")).to_be_visible()
    with page.expect_response("**/api/live*"):
        page.clock.fast_forward(60_000)
    with page.expect_request("**/api/errand*"):
        button(page, "Try again").click()
    expect(button(page, "Try again")).to_be_visible()
    assert len(asked) == 2


def test_every_batch_is_listed_and_found_and_several_are_overlaid(site, page):
    visit(page, site.address, "batches")
    expect(page.get_by_role("link", name="Report")).to_have_count(BATCHES)
    page.get_by_label("Find by name").press_sequentially("b1")
    expect(page.locator(".pick")).to_have_text(["B12", "B11", "B10"])
    for count, name in enumerate(("B12", "B10"), 1):
        page.get_by_label(name).click()
        expect(page.get_by_role("link", name=f"Overlay {count}")).to_be_visible()
    page.get_by_role("link", name="Overlay").click()
    expect(page.locator(".key")).to_have_text(["B12", "B10", "specification"])


def test_a_printed_trend_is_whole(site, page):
    page.add_init_script("ResizeObserver.prototype.observe = () => {}")  # no script runs while paper is laid out
    show_span(page, site, site.began, site.began + 24 * HOUR)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 900})  # A4 within its margins
    edges = page.locator("canvas").evaluate_all("plots => plots.map(plot => plot.getBoundingClientRect().right)")
    assert (len(edges), fits(page)) == (3, True)
    assert 600 < min(edges) <= max(edges) <= 690


@pytest.mark.long
@pytest.mark.parametrize(("size", "theme"), [("desktop", "light"), ("tablet", "dark"), ("phone", "light")])
def test_every_screen_fits_and_axe_finds_nothing_serious(site, browser, size, theme):
    with tab(browser, size, color_scheme=theme) as page:
        for screen in SCREENS:
            visit(page, site.address, screen)
            assert (screen, fits(page), serious_faults(page)) == (screen, True, [])
            for plot in page.locator(".trend .u-over").all():
                assert plot.bounding_box()["width"] > 0.6 * SIZES[size]["width"]
