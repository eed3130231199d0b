"""What people change from the page, in a real browser. The tests share one daemon, and each minds its own monitor."""

import shutil
import time

import pytest
from playwright.sync_api import expect

from support.browser import PASSWORD, button, fill_in, finish, form, log_in, serious_faults, visit
from support.site import Site, stamp
from support.spectra import measure, training_set, wide_table
from titerwatch.daemon.journal.reader import JournalReader


@pytest.fixture(scope="module")
def site(tmp_path_factory, model_path):
    with Site(tmp_path_factory.mktemp("site"), model_path).running() as site:
        yield site.add_users()


def changes(site, kind, monitor):
    with JournalReader.open(site.state) as journal:
        return journal.changes.of_kind(kind, monitor)


def set_batch(page, monitor, **fields):
    button(page, "Set batch").click()
    form(page, "Set the batch").locator("[name=monitor]").select_option(monitor)
    fill_in(page, "Set the batch", **fields)


def test_an_alarm_is_answered_after_a_login_and_once_for_two_taps(site, page):
    visit(page, site.address, "alarms")
    site.drop_plate("<img src=x onerror=alert(1)>", 14)
    row = page.locator("tr.alarm", has_text="above the upper limit of 12")
    expect(row).to_contain_text("<img src=x")
    button(row, "Shelve").click()
    fill_in(page, "Shelve alarm", comment="known")
    fill_in(page, "Log in", name="otto", password="a wrong password")
    expect(form(page, "Log in").get_by_role("alert")).to_contain_text("Wrong name or password")
    assert serious_faults(page) == []
    finish(page, "Log in", password=PASSWORD)
    expect(page.locator(".banner")).to_contain_text("1 shelved")

    button(row, "Unshelve").click()
    form(page, "off the shelf").get_by_label("Comment").fill("too early")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    form(page, "off the shelf").locator(".primary").evaluate("button => { button.click(); button.click() }")
    expect(page.locator("dialog")).to_have_count(0)
    assert len(sent) == 1

    button(row, "Acknowledge").press("Enter")
    page.keyboard.type("feed pump\n")
    expect(row).to_contain_text("acknowledged by otto (page): feed pump")
    visit(page, site.address, "history?show=comments&subject=wells")
    expect(page.locator("td[data-heading=What]")).to_have_text(
        [f"glucose specification {state}" for state in ("acknowledged", "unshelved", "shelved")]
    )
    assert page.locator("img").count() == 0


@pytest.mark.long
def test_a_batch_is_set_renamed_ended_and_reviewed_and_a_slip_is_questioned(site, page):
    def act(batch, action, **fields):
        button(page.locator("tr", has_text=batch), action).click()
        finish(page, f"{action} batch {batch}", **fields)

    visit(page, site.address, "batches")
    log_in(page, "otto")
    set_batch(page, "pilot", batch="<b>B140", phase="runnig")
    expect(form(page, "Is that right?")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The phase 'runnig' is new; did you mean 'running'?")
    finish(page, "Set the batch", phase="running")
    site.measure("first", 10, "spare")
    set_batch(page, "pilot", batch="<b>B140")  # typed again, which must keep its phase
    expect(page.locator("dialog")).to_have_count(0)
    site.measure("second", 10, "spare")
    act("<b>B140", "Rename", to="<b>B104", reason="typo")
    act("<b>B104", "End")
    act("<b>B104", "Review", reviewer="Ann Lee")
    assert [(result.batch, result.phase) for result in site.results_of("pilot")] == [("<b>B104", "running")] * 2
    page.locator("tr", has_text="<b>B104").get_by_role("link", name="Report").click()
    expect(page.locator("body")).to_contain_text("Reviewed by Ann Lee")
    assert page.locator(".summary").evaluate("list => getComputedStyle(list).display") == "grid"  # its style may load


@pytest.mark.parametrize(("user", "allowed"), [("vera", []), ("otto", ["sampled"]), ("edith", ["sampled", "setpoint"])])
def test_a_role_is_offered_what_it_may_do_and_is_refused_the_rest(site, page, user, allowed):
    visit(page, site.address, "calibration?monitor=wells")
    log_in(page, user)
    expect(button(page, "Sample drawn")).to_have_count(int("sampled" in allowed))
    expect(button(page, "Try a model in shadow")).to_have_count(int("setpoint" in allowed))
    commands = {
        "sampled": {"sample": f"of {user}", "time": 10**15},
        "setpoint": {"analyte": "glucose", "by": 0.1, "reason": "a trial"},
    }
    for name, command in commands.items():
        answer = page.request.post(f"{site.address}/api/change", data={"do": name, "monitors": ["wells"], **command})
        assert answer.status == (200 if name in allowed else 403), answer.text()
    if user != "edith":
        step = {"monitor": "wells", "step": "roll back", "reason": "a trial"}
        assert page.request.post(f"{site.address}/api/model", data=step).status == 403


@pytest.mark.long
def test_an_engineer_learns_limits_and_declares_a_set_point(site, page):
    visit(page, site.address, "trends?monitor=line")
    log_in(page, "edith")
    spectra = [measure(10, site.rng, lactate=2) for _ in range(60)]
    site.drop(
        "steady.csv",
        wide_table({"acquired": [stamp(time.time() - 3600 + 30 * n) for n in range(60)]}, spectra),
        "probe",
    )
    site.wait_for_results("line", 60)
    button(page, "Learn limits").click()
    finish(page, "Learn drift limits", reason="a good hour")
    expect(form(page, "The limits are changed")).to_contain_text("glucose has new limits")
    finish(page, "The limits are changed")
    button(page, "New set point").click()
    finish(page, "New set point", level=10.5, reason="a richer feed")
    finish(page, "The set point is declared")
    [change] = changes(site, "set point", "line")
    assert (change.user, change.detail["level"]) == ("edith (page)", 10.5)


@pytest.mark.long
def test_the_calibration_loop_needs_no_terminal(site, page, fit, rng, tmp_path):
    def store(preview):
        expect(form(page, "Store 1 lab value?")).to_contain_text(preview)
        expect(page.locator("td[data-heading=Lab]")).to_have_count(len(stored))
        finish(page, "Store 1 lab value?")
        finish(page, "The lab values are stored")
        stored.append(preview)

    stored, first = [], site.status()["monitors"]["line"]["model"]
    columns, spectra = training_set(rng)
    columns["glucose"] = [level + 2 for level in columns["glucose"]]  # so that it is worse against the lab
    fit(columns, spectra, group="mix", preprocess=["savgol,asls,snv"], unit=["g/L"], axis_unit=["cm-1"])
    candidate = shutil.copy(tmp_path / "out.onnx", tmp_path / "new model.onnx")
    visit(page, site.address, "calibration?monitor=line")
    log_in(page, "edith")
    button(page, "Try a model in shadow").click()
    form(page, "Try a model").get_by_label("Model file").set_input_files(site.config)
    fill_in(page, "Try a model", reason="a trial")
    expect(page.get_by_role("alert")).to_contain_text("Config.yaml")
    form(page, "Try a model").get_by_label("Model file").set_input_files(candidate)
    finish(page, "Try a model")

    button(page, "Sample drawn").click()
    finish(page, "Sample drawn", sample="grab 1")
    site.measure("p1", 10)
    button(page, "Enter its values").click()
    fill_in(page, "Lab values for line", **{"value 0": 10.2})
    store("10.2 g/L")
    site.measure("p2", 11)
    (sheet := tmp_path / "lab.csv").write_text("sample,glucose\np2,11.1\n")
    button(page, "Upload a lab sheet").click()
    form(page, "Lab sheet").locator("[type=file]").set_input_files(sheet)
    fill_in(page, "Lab sheet")
    store("11.1 g/L")
    expect(page.locator("td[data-heading=Lab]")).to_have_text(["11.1", "10.2"])
    expect(page.locator("td[data-heading='Lab values']")).to_have_text(["2", "2"])
    assert serious_faults(page) == []

    button(page, "Promote").click()
    fill_in(page, "Promote the candidate", reason="a trial")
    expect(form(page, "Overrule this?")).to_contain_text("it is worse against the lab")
    finish(page, "Overrule this?")
    assert site.measure("p3", 10).model != first
    button(page, "Roll back").click()
    finish(page, "Roll back", reason="only a trial")
    assert site.measure("p4", 10).model == first
    assert [change.user for change in changes(site, "model", "line")[1:]] == ["edith (page)"] * 3
