import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from support.spectra import measure, two_column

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


def test_another_sites_name_cannot_read_the_data(line):
    address = line.configure(web={"port": 0}).start().status()["page"]
    with pytest.raises(urllib.error.HTTPError, match="400") as caught:
        urllib.request.urlopen(urllib.request.Request(f"{address}/api/live", headers={"Host": "other.example"}))
    caught.value.close()
