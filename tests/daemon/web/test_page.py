"""The page of a real daemon, in a real browser."""

import json
import urllib.error
import urllib.request
from functools import partial

import pytest
from playwright.sync_api import expect

from support.in_process import output
from support.spectra import measure, two_column, wide_table

expect.set_options(timeout=20_000)
COUNT_BLUE_PIXELS = """() => {
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let line = 0, band = 0;
    for (let i = 0; i < data.length; i += 4) if (data[i + 2] > data[i] + 80) data[i + 3] > 200 ? line++ : band++;
    return [line, band];
}"""


def test_the_page_follows_the_line(line, page, rng):
    line.configure(monitor={"limits": {"glucose": {"high": 11}}}, web={"port": 0, "title": "<i>Suite 4</i>"}).start()
    address, faults, requests = line.status()["page"], [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    expect(page.locator(".age")).to_have_text("no reading yet")
    expect(page.locator("h1")).to_have_text("<i>Suite 4</i>")
    expect(page.locator(".drift")).to_contain_text("not monitored yet")

    for number in range(10):
        line.drop(f"{number}.txt", two_column(measure(10, rng, lactate=2)))
    line.drop("<img src=x onerror=alert(1)>.txt", two_column(measure(12, rng, lactate=2)))
    expect(page.locator(".alarm")).to_contain_text("above the upper limit of 11 (sample <img src=x")
    expect(page.locator(".value")).to_have_text(f"{line.results(11)[-1].value:.4g}")
    expect(page.locator(".interval")).to_contain_text("95%")
    trend, interval = page.evaluate(COUNT_BLUE_PIXELS)
    assert interval > 5 * trend > 1000
    assert page.locator("img").count() == 0

    line.drop("dark.txt", two_column(measure(10, rng) / 10))
    expect(page.locator(".reasons")).to_contain_text("signal too weak")
    expect(page.locator(".value")).to_have_text("\u2013")
    assert faults == []
    assert all(url.startswith(address) for url in requests)

    line.stop()
    expect(page.locator("#connection")).to_contain_text("NOT LIVE")


def fill_in(page, title, **fields):
    form = page.locator("dialog.ask", has_text=title)
    for name, text in fields.items():
        form.locator(f"[name={name}]").fill(text)
    form.get_by_text("OK", exact=True).click()


@pytest.mark.long
def test_a_slip_is_questioned_and_a_mistyped_batch_is_renamed_alone(line, page):
    def act(batch, action, **fields):
        page.locator(".batch", has_text=batch).get_by_role("button", name=action).click()
        fill_in(page, f"{action} batch {batch}", **fields)
        expect(page.locator("dialog.ask")).to_have_count(0)

    line.configure(web={"port": 0}).start()
    output("user", line.config, "ann", input="a long password\n")
    output("batch", line.config, "B103")
    line.play(5)
    page.goto(line.status()["page"])
    page.click("#batch")
    fill_in(page, "Set the batch", batch="B140", phase="runnig")
    fill_in(page, "Log in", name="ann", password="a long password")
    expect(page.get_by_text("Is this a slip?")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".ask .problem")).to_have_text("The phase 'runnig' is new; did you mean 'running'?")
    fill_in(page, "Set the batch", phase="runs")
    expect(page.locator("dialog.ask")).to_have_count(0)
    line.play(5)
    act("B140", "Rename", to="B104", reason="typo")
    act("B104", "End")
    act("B104", "Review", reviewer="Ann Lee")
    assert [(result.batch, result.phase) for result in line.results()] == [("B103", ""), ("B104", "runs")]
    page.click("#batch")
    fill_in(page, "Set the batch", batch="B 105")
    page.get_by_role("button", name="Go ahead as typed").click()
    expect(page.locator(".batch").first).to_contain_text("B 105")
    page.get_by_role("link", name="B104").click()
    expect(page.locator("body")).to_contain_text("Reviewed by Ann Lee")


def test_an_operator_logs_in_acknowledges_sets_the_batch_and_reads_its_report(line, page, rng):
    submit, faults = partial(fill_in, page), []
    page.on("pageerror", lambda error: faults.append(error))
    line.configure(monitor={"limits": {"glucose": {"high": 11}}}, web={"port": 0}).start()
    output("user", line.config, "night shift", input="a long password\n")
    page.goto(line.status()["page"])
    page.click("#batch")
    submit("Set the batch", batch="<b>B1", phase="running")
    submit("Log in", name="night shift", password="a wrong password")
    expect(page.locator(".ask .problem").last).to_contain_text("wrong name or password")
    submit("Log in", password="a long password")
    expect(page.locator("dialog.ask")).to_have_count(0)

    line.play(*[10] * 10)
    line.drop(
        "plate.csv", wide_table({"well": ["A1", "B2"]}, [measure(10, rng, lactate=2), measure(15, rng, lactate=2)])
    )
    page.get_by_role("button", name="Acknowledge").click()
    submit("Acknowledge alarm", comment="feed pump")
    expect(page.locator(".alarm")).to_contain_text("Acknowledged by night shift (page): feed pump")
    page.locator(".plate [data-result]").last.click()
    expect(page.locator("#point")).to_contain_text("differs most at 5")
    page.keyboard.press("Escape")
    page.locator(".plots .u-over").first.click()
    expect(page.locator("#point canvas")).to_be_visible()
    page.keyboard.press("Escape")

    with page.expect_download() as download:
        page.click("#export")
    assert len(download.value.path().read_text().splitlines()) == 13
    page.get_by_role("link", name="<b>B1").click()
    expect(page.locator("body")).to_contain_text("feed pump")
    assert page.locator(".summary").evaluate("list => getComputedStyle(list).display") == "grid"  # its style may load
    assert faults == []


def test_a_change_needs_a_login_and_another_site_gets_nothing(line):
    address = line.configure(web={"port": 0}).start().status()["page"]
    output("user", line.config, "day shift", input="a long password\n")

    def ask(path, body=None, **headers):
        headers = {"Content-Type": "application/json"} | {key.replace("_", "-"): text for key, text in headers.items()}
        request = urllib.request.Request(f"{address}/api/{path}", body and json.dumps(body).encode(), headers)
        try:
            response = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            response = error
        response.close()
        return response

    batch = {"do": "batch", "batch": "B1"}
    cookie = ask("session", {"name": "day shift", "password": "a long password"}).headers["Set-Cookie"].split(";")[0]
    assert ask("change", batch).status == 401
    assert ask("change", batch, Cookie=cookie, Origin="https://other.example").status == 403
    assert ask("change", batch, Cookie=cookie, Content_Type="text/plain").status == 415
    assert ask("change", {"do": "user", "name": "x", "password_hash": "y"}, Cookie=cookie).status == 400
    assert [ask("live", Host="other.example").status, ask("live", Sec_Fetch_Site="cross-site").status] == [400, 403]
    assert ask("change", batch, Cookie=cookie).status == 200
    output("user", line.config, "day shift", "--remove")
    assert ask("change", batch, Cookie=cookie).status == 401
