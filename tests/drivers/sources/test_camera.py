"""Simulated fields through a running daemon."""

import shutil
import time

import pytest
from playwright.sync_api import expect

from support.browser import button, serious_faults, visit
from support.in_process import call, output, records, refusal
from support.spectra import measure, two_column
from titerwatch.drivers.simulators.slim_camera import as_tiff, frames, scene
from titerwatch.simulation.qualify.waiting import wait_for


@pytest.fixture
def camera(line, counter_path):
    shutil.copy(counter_path, line.folder / "model.onnx")
    return line


def exposure(rng, clumps=9, filaments=5):
    return frames(scene(300, {"clump": clumps, "filament": filaments}, rng).phase, rng)


def test_fields_and_totals_equal_predict_and_reach_influxdb(camera, influx, rng):
    settings = {"specimen": "^[a-z]+", "optics": {"frame_order": [1, 2, 3, 0]}}
    camera.configure(settings, outputs={"influxdb": {"url": influx.url, "database": "pat"}}).start()
    files = [camera.drop(f"{name}.tif", as_tiff(exposure(rng)[[1, 2, 3, 0]])) for name in ("a1", "a2", "b1")]
    points = influx.points(6)
    options = camera.folder / "model.onnx", *files, "--specimen", "^[a-z]+", "--frame-order", "1,2,3,0"
    fields = records("predict", *options)
    for stored, offline in zip(records("results", camera.config), fields, strict=True):
        assert stored | offline == stored
        assert (stored["quality"], "acquired" in stored) == ("good", True)
    assert {(point["sample"], point["analyte"], point["value"], point["per_mm2"]) for point in points} == {
        (field["sample"], name, count, field["per_mm2"][name])
        for field in fields
        for name, count in field["counts"].items()
    }
    totals = records("predict", *options, "--totals")
    assert [(total["specimen"], total["fields"]) for total in totals] == [("a", 2), ("b", 1)]
    assert totals[0]["counts"]["clump"] == fields[0]["counts"]["clump"] + fields[1]["counts"]["clump"]
    for stored, offline in zip(records("results", camera.config, "--totals"), totals, strict=True):
        assert stored | offline == stored
    assert "per mm²" in output("results", camera.config, "--totals")


def test_four_files_in_any_order_and_across_a_restart(camera, rng):
    sets = {name: exposure(rng) for name in ("one", "two", "three")}

    def drop(*files):
        for name, number in files:
            camera.drop(f"{name}_m{number}.tif", as_tiff(sets[name][number]))

    camera.start()
    drop(("two", 3), ("one", 2), ("one", 0), ("two", 1), ("one", 3), ("one", 1))
    camera.results(2)
    camera.kill()
    camera.start()
    drop(("two", 2), ("two", 0))
    camera.results(4)
    for number in (3, 1, 0, 2):
        (camera.incoming / f"three_m{number}.tif").write_bytes(as_tiff(sets["three"][number]))
    camera.results(6)
    stored, offline = (
        records("results", camera.config),
        records("predict", camera.folder / "model.onnx", camera.incoming),
    )
    assert [(field["sample"], field["quality"]) for field in stored] == [(name, "good") for name in sets]
    assert {row["sample"]: row["particles"] for row in stored} == {row["sample"]: row["particles"] for row in offline}


def test_a_set_with_a_missing_frame_waits_is_reported_and_can_still_be_completed(camera, rng):
    camera.configure({"set_seconds": 1}).start()
    planes = exposure(rng)
    (camera.folder / "delayed").write_bytes(as_tiff(planes[2]))
    for number in (0, 1, 3):
        camera.drop(f"f_m{number}.tif", as_tiff(planes[number]))
    assert camera.status()["unread_files"] == 0
    wait_for(lambda: camera.status()["unread_files"] == 3, "the report")
    assert "f_m0.tif: is incomplete: its set has no frame m2" in output("status", camera.config)
    assert "no frame m2" in refusal("predict", camera.folder / "model.onnx", camera.incoming)
    (camera.folder / "delayed").rename(camera.incoming / "f_m2.tif")
    assert (camera.results(2)[0].quality, camera.status()["unread_files"]) == ("good", 0)


def test_a_stray_frame_does_not_join_the_next_set_of_its_name(camera, rng):
    camera.configure({"set_seconds": 1}).start().drop("f_m3.tif", as_tiff(exposure(rng)[3]))
    wait_for(lambda: camera.status()["unread_files"], "the report")
    planes, now = exposure(rng), time.time()
    for number in range(3):
        camera.drop(f"f_m{number}.tif", as_tiff(planes[number]), seconds=now)
    camera.drop("behind.tif", as_tiff(exposure(rng)), seconds=now)
    assert camera.results(2)[0].sample == "behind"  # so the three frames have met the stray one, and still wait
    camera.drop("f_m3.tif", as_tiff(planes[3]), seconds=now)
    assert [(result.sample, result.quality) for result in camera.results(4)[2:]] == [("f", "good")] * 2


def test_the_wrong_kind_of_file_is_named(camera, rng, model_path):
    camera.start().drop("a.txt", two_column(measure(5, rng)))
    [problem] = wait_for(lambda: camera.status()["problem_files"], "the report")
    assert problem["cause"] == "holds spectra, where images are needed"
    assert "holds images" in refusal("predict", model_path, camera.drop("b.tif", as_tiff(exposure(rng))))


def test_a_kept_image_is_recomputed_and_its_damage_is_found(camera, rng):
    camera.configure({"keep_images": True}).start().drop("a.tif", as_tiff(exposure(rng)))
    camera.results(2)
    assert records("explain", camera.config, 1)[0]["agrees"]
    [kept] = (camera.state / "images").iterdir()
    kept.write_bytes(kept.read_bytes()[:1000])
    assert ("is damaged" in refusal("explain", camera.config, 1), call("verify", camera.config).returncode) == (True, 5)


def test_counts_drive_alarms(camera, rng):
    camera.configure(monitor={"drift": {"baseline": 20}, "limits": {"clump": {"high": 30}}}).start()
    for number in range(50):
        camera.drop(f"{number}.tif", as_tiff(exposure(rng, rng.poisson(6), rng.poisson(2 if number < 20 else 12))))
    camera.results(100)
    assert [(alarm["kind"], alarm["analyte"]) for alarm in camera.status()["alarms"]] == [("drift", "filament")]


def test_the_page_marks_a_fields_particles_and_goes_back_to_earlier_fields(camera, page, rng):
    def marks_are_those_of(field):
        expect(page.locator(".origin")).to_contain_text(f"{field['sample']}.tif")
        marks = page.locator(".picture circle").evaluate_all(
            "circles => circles.map(circle => [circle.cx.baseVal.value, circle.cy.baseVal.value])"
        )
        return marks == [[round(particle["x"]), round(particle["y"])] for particle in field["particles"]]

    visit(page, camera.configure(web={"port": 0}).start().status()["page"], "fields")
    expect(page.locator(".empty")).to_contain_text("No field has been measured")
    for name, clumps in [("first", 3), ("second", 9)]:
        camera.drop(f"{name}.tif", as_tiff(exposure(rng, clumps)))
    camera.results(4)
    first, second = records("results", camera.config)
    assert marks_are_those_of(second)
    expect(page.locator(".field")).to_contain_text("2 good fields")
    [totals] = records("results", camera.config, "--totals")
    cells = (
        page.get_by_role("table", name="Its specimen").locator("tr", has_text="clump").locator("td").all_inner_texts()
    )
    assert (cells[1], cells[-1]) == (str(totals["counts"]["clump"]), str(totals["labelled"]["clump"]))
    assert serious_faults(page) == []
    button(page, "Earlier").click()
    assert marks_are_those_of(first)
