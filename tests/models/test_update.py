"""`update`: a new version from a few lab values, on simulated spectra."""

from datetime import UTC, datetime, timedelta

import numpy as np
import onnx
import pytest

from support.in_process import output, records, refusal
from support.paths import ROOT
from support.spectra import AXIS, band, measure, spectrum, training_set, wide_table
from titerwatch import Data, load_model, update
from titerwatch.models.concentration.kept_spectra import SPECTRA_KEY, from_metadata


def broth(glucose, rng, medium=None):
    """A spectrum of the process, whose medium has a band under glucose's and another beside it."""
    medium = rng.uniform(0.8, 1.2) if medium is None else medium
    return measure(glucose, rng) + medium * (400 * band(526, 14) + 500 * band(620, 10))


def table(path, rows, **columns):
    """Write spectra with these columns, in which NaN and the missing rest are empty cells."""
    cells = {
        name: ["" if value != value else value for value in values] + [""] * (len(rows) - len(values))
        for name, values in columns.items()
    }
    path.write_bytes(wide_table({"sample_id": [f"p{row}" for row in range(len(rows))]} | cells, rows))
    return path


def process(path, rng, lab=8, spectra=30, make=broth, wrong=None):
    """Write spectra of the process, the first few with a lab value."""
    glucose = rng.uniform(2, 18, spectra).round(2)
    values = dict(enumerate(glucose[:lab].tolist())) | (wrong or {})
    return table(path, [make(level, rng) for level in glucose], glucose=list(values.values()))


def results(path, rows, analyte=0):
    return [answers[analyte] for answers in load_model(path).predict([spectrum(row) for row in rows])]


def trial(path, make=broth, scale=1):
    """Return a model's RMSE, coverage and good share on new spectra."""
    rng = np.random.default_rng(9)
    glucose = rng.uniform(2, 18, 80)
    found = results(path, [make(level, rng) for level in glucose])
    value, low, high = np.array([(result.value, result.low, result.high) for result in found]).T / scale
    good = np.mean([result.quality == "good" for result in found])
    return np.sqrt(np.mean((value - glucose) ** 2)), np.mean((low <= glucose) & (glucose <= high)), good


def trained(folder, *options, name="first", **columns):
    known, rows = training_set(np.random.default_rng(0))
    (folder / "standards.csv").write_bytes(wide_table(known | columns, rows))
    options = options if "--method" in options else (*options, "--method", "pls")
    output("train", folder / "standards.csv", "--target", "glucose", *options, "--out", folder / f"{name}.onnx")
    return folder / f"{name}.onnx"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("first"), "--unit", "g/L")


@pytest.fixture(scope="module")
def second(first):
    data = process(first.with_name("process.csv"), np.random.default_rng(1))
    update(first, Data(data), first.with_name("second.onnx"))
    return first.with_name("second.onnx")


def test_an_update_makes_the_process_familiar_and_its_values_right(first, second):
    error_before, _, good_before = trial(first)
    error, covered, good = trial(second)
    assert error_before > 2
    assert good_before == 0
    assert error < 0.15
    assert covered > 0.9
    assert good > 0.85


def test_the_manifest_and_the_report_say_what_was_chosen_from_what(first, second):
    manifest = load_model(second).manifest
    assert manifest.provenance.parent == load_model(first).sha256
    assert (manifest.update.sources, manifest.update.lab_samples, manifest.update.spectra) == (["process.csv"], 8, 30)
    correction = manifest.heads[0].correction
    assert sum(correction.shares.values()) == pytest.approx(1)
    assert correction.shares["refit"] > 0.9
    assert (correction.validated, correction.lab_values, correction.suspects) == ("leave-one-out", 8, [])
    assert manifest.heads[0].validation.rmse < 0.1 * correction.rmse_before
    assert "A refit on old and new data" in second.with_suffix(".html").read_text()


FAULTS = {
    "a blocked probe": lambda values, rng: 0.05 * values + rng.normal(0, 4, len(values)),
    "a third instrument": lambda values, rng: np.interp(AXIS + 5, AXIS, values) * np.linspace(0.8, 1.1, len(AXIS)),
    "another process": lambda values, rng: values + 600 * band(760, 8) + 300 * band(460, 15),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_other_faults_are_still_caught(second, rng, fault):
    found = results(second, [FAULTS[fault](broth(level, rng), rng) for level in rng.uniform(2, 18, 20)])
    assert {(result.quality, result.sound) for result in found} == {("bad", False)}


def test_a_spectrum_from_before_the_change_is_no_longer_ordinary(second):
    assert trial(second, measure)[2] == 0


def test_faulty_spectra_among_the_new_ones_do_not_become_familiar(first, tmp_path, rng):
    glucose = rng.uniform(2, 18, 60).round(2)
    rows = [broth(level, rng) for level in glucose]
    for row, fault in [(0, "a blocked probe"), (1, "another process"), *enumerate(10 * list(FAULTS), 30)]:
        rows[row] = FAULTS[fault](rows[row], rng)
    outcome = update(first, Data(table(tmp_path / "new.csv", rows, glucose=glucose[:10])), tmp_path / "new.onnx")
    left_out = {name for names in outcome.notes.left_out.values() for name in names}
    assert left_out == {f"p{row}" for row in (0, 1, *range(30, 60))}
    assert {result.quality for result in results(tmp_path / "new.onnx", rows[30:])} == {"bad"}
    assert trial(tmp_path / "new.onnx")[0] < 0.15


@pytest.mark.parametrize("value", [0.9, 95.0])
def test_one_gross_lab_error_is_named_and_spoils_nothing(first, second, tmp_path, value):
    data = process(tmp_path / "new.csv", np.random.default_rng(1), wrong={3: value})
    [line] = records("update", first, data, "--out", tmp_path / "new.onnx")
    assert line["suspects"] == ["p3"]
    assert "p3 has glucose" in line["warnings"][0]
    assert trial(tmp_path / "new.onnx")[0] < 1.5 * trial(second)[0]
    assert load_model(tmp_path / "new.onnx").manifest.heads[0].calibrated[1] < 20


@pytest.mark.parametrize("method", ["auto", "offset"])
def test_a_swap_among_six_lab_values_is_named_and_spoils_nothing(first, tmp_path, rng, method):
    rows, errors = [broth(level, rng) for level in (3, 6, 9, 12, 15, 18)], []
    for lab in ([3, 6, 9, 12, 15, 18], [3, 15, 9, 12, 6, 18]):
        [line] = update(
            first, Data(table(tmp_path / "new.csv", rows, glucose=lab)), tmp_path / "new.onnx", method
        ).scores
        errors.append(trial(tmp_path / "new.onnx")[0])
    assert line["suspects"] == ["p1", "p4"]
    assert line["warnings"][0].endswith("it is left out as likely swapped with p4")
    assert errors[1] < 1.5 * errors[0]


@pytest.mark.parametrize("method", ["pls", "svr", pytest.param("forest", marks=pytest.mark.long)])
def test_an_offset_adds_one_constant_to_any_method(tmp_path, rng, method):
    parent = trained(tmp_path, "--method", method, "--preprocess", "gauss:4")
    data = process(tmp_path / "new.csv", rng)
    [line] = records("update", parent, data, "--method", "offset", "--out", tmp_path / "new.onnx")
    rows = [broth(level, rng) for level in (3, 9, 15, 19)]
    pairs = zip(results(tmp_path / "new.onnx", rows), results(parent, rows), strict=True)
    offset = load_model(tmp_path / "new.onnx").manifest.heads[0].correction.offset
    assert [new.value - old.value for new, old in pairs] == pytest.approx([offset] * 4, abs=1e-5)
    assert line["method"] == "offset"
    assert line["rmse"] < line["rmse_before"]


def test_an_offset_to_an_updated_model_keeps_that_models_answers(second, tmp_path, rng):
    glucose = rng.uniform(2, 18, 4)
    data = table(tmp_path / "new.csv", [broth(level, rng) for level in glucose], glucose=glucose + 1)
    update(second, Data(data), tmp_path / "new.onnx", method="offset")
    rows = [broth(level, rng) for level in (3, 9, 15)]
    pairs = list(zip(results(tmp_path / "new.onnx", rows), results(second, rows), strict=True))
    gaps = [new.value - old.value for new, old in pairs]
    assert np.ptp(gaps) < 1e-9
    assert gaps[0] == pytest.approx(1, abs=0.15)


def test_updating_again_counts_each_lab_value_once_and_the_file_does_not_grow(first, second, tmp_path):
    [again] = update(second, Data(first.with_name("process.csv")), tmp_path / "again.onnx").scores
    assert again["rmse"] == pytest.approx(load_model(second).manifest.heads[0].validation.rmse, rel=0.2)
    assert load_model(tmp_path / "again.onnx").manifest.heads[0].correction.lab_values == 8
    assert (tmp_path / "again.onnx").stat().st_size < 1.05 * second.stat().st_size

    update(
        tmp_path / "again.onnx",
        Data(process(tmp_path / "more.csv", np.random.default_rng(2), lab=3)),
        tmp_path / "third.onnx",
    )
    assert load_model(tmp_path / "third.onnx").manifest.heads[0].correction.lab_values == 11
    assert trial(tmp_path / "third.onnx")[0] < 0.15


def test_a_series_is_validated_forward_in_time_and_a_bubble_at_a_sampling_time_does_no_harm(first, tmp_path, rng):
    glucose, medium = np.linspace(18, 2, 200), 1 + 0.2 * np.sin(np.arange(200) / 15)
    rows = [broth(level, rng, share) for level, share in zip(glucose, medium, strict=True)]
    rows[50] = 0.5 * rows[50]
    times = [(datetime(2026, 3, 2, tzinfo=UTC) + timedelta(minutes=row)).isoformat() for row in range(200)]
    sheet = "".join(f"{times[row]},{glucose[row]:.2f}\n" for row in range(10, 200, 20))
    (tmp_path / "lab.csv").write_text(f"time,glucose\n{sheet}")
    data = table(tmp_path / "run.csv", rows, acquired=times)
    [line] = records("update", first, data, "--labels", tmp_path / "lab.csv", "--out", tmp_path / "new.onnx")
    correction = load_model(tmp_path / "new.onnx").manifest.heads[0].correction
    assert (correction.validated, correction.lab_values, line["rows"]) == ("forward in time", 10, 8)
    error, covered, good = trial(tmp_path / "new.onnx")
    assert (error < 0.15, covered > 0.9, good > 0.85) == (True, True, True)


def test_a_few_high_lab_values_among_low_ones_are_no_gross_errors(first, tmp_path, rng):
    glucose = [0.2, 0.3, 0.25, 0.1, 0.4, 0.35, 9.0, 17.0]
    data = table(tmp_path / "new.csv", [broth(level, rng) for level in glucose], glucose=glucose)
    assert update(first, Data(data), tmp_path / "new.onnx").scores[0]["suspects"] == []
    assert trial(tmp_path / "new.onnx")[0] < 0.2


def test_the_score_is_honest_where_the_lab_values_are_noise(first, tmp_path, rng):
    values = rng.uniform(2, 18, 12)
    data = table(tmp_path / "new.csv", [broth(10, rng) for _ in values], glucose=values)
    [line] = update(first, Data(data), tmp_path / "new.onnx").scores
    assert line["rmse"] > 0.9 * values.std()
    assert any("explains little" in warning for warning in line["warnings"])


def test_without_spectra_the_calibration_is_asked_for_and_stays_out(tmp_path, rng):
    parent, data = trained(tmp_path, "--without-spectra"), process(tmp_path / "new.csv", rng)
    words = "update", parent, data, "--method", "slope", "--out", tmp_path / "new.onnx"
    assert "first.onnx: this model file does not hold its calibration spectra" in refusal(*words)
    assert "new.csv: the model was made with 0 of these spectra" in refusal(*words, "--calibration", data)
    output(*words, "--calibration", tmp_path / "standards.csv")
    assert trial(tmp_path / "new.onnx")[0] < 0.3 * trial(parent)[0]
    for path in (parent, tmp_path / "new.onnx"):
        assert SPECTRA_KEY not in {entry.key for entry in onnx.load(path).metadata_props}


@pytest.mark.long
def test_a_model_of_format_1_is_updated_with_its_calibration(tmp_path, rng):
    [parent] = (ROOT / "tests/formats/1/models").glob("f6a3*.onnx")
    columns, rows = training_set(np.random.default_rng(0), groups=20)
    (tmp_path / "first.csv").write_bytes(wide_table(columns, rows[:, 40:100], AXIS[40:100]))
    words = process(tmp_path / "new.csv", rng), "--calibration", tmp_path / "first.csv", "--out", tmp_path / "new.onnx"
    output("update", parent, *words)
    error, covered, _ = trial(tmp_path / "new.onnx")
    assert (error < 0.1 * trial(parent)[0], covered > 0.9) == (True, True)


@pytest.mark.long
def test_an_imported_model_is_updated(first, tmp_path, rng):
    peak = 60 * band(520, 9)
    coefficients = (peak - peak[AXIS < 640].mean()) * (AXIS < 640)
    lines = [f"{place},{value}" for place, value in zip(AXIS, coefficients / (coefficients @ peak), strict=True)]
    (tmp_path / "old.csv").write_text("\n".join(["axis,coefficient", *lines, "intercept,0"]))
    words = "--calibration", first.with_name("standards.csv"), "--target", "glucose", "--out", tmp_path / "old.onnx"
    output("import", tmp_path / "old.csv", *words)
    update(tmp_path / "old.onnx", Data(process(tmp_path / "new.csv", rng)), tmp_path / "new.onnx")
    assert trial(tmp_path / "new.onnx")[0] < 0.1 * trial(tmp_path / "old.onnx")[0]


def test_a_gross_error_of_the_first_calibration_is_not_kept_for_a_refit(tmp_path):
    glucose = training_set(np.random.default_rng(0))[0]["glucose"]
    parent = trained(tmp_path, "--preprocess", "gauss", glucose=[100.0, 100.0, *glucose[2:]])
    kept = from_metadata(load_model(parent).graph.metadata, {"spectrum": len(AXIS)}, analytes=1)
    assert kept.references[:, 0] == pytest.approx([np.nan, np.nan, *glucose[2:]], nan_ok=True)


def rewritten(path, out, change):
    """Write a model file whose metadata a function has changed."""
    model = onnx.load(path)
    onnx.helper.set_model_props(model, change({entry.key: entry.value for entry in model.metadata_props}))
    onnx.save(model, out)
    return out


def test_damaged_spectra_stop_an_update_but_not_predictions(first, tmp_path, rng):
    damaged = rewritten(first, tmp_path / "cut.onnx", lambda kept: kept | {SPECTRA_KEY: kept[SPECTRA_KEY][:2000]})
    assert trial(damaged, measure)[0] < 0.15
    message = refusal("update", damaged, process(tmp_path / "new.csv", rng), "--out", tmp_path / "new.onnx")
    assert "cut.onnx: the spectra in the model file are damaged" in message


def test_an_analyte_with_no_lab_value_keeps_its_answers_and_is_not_called_good(tmp_path, rng):
    parent = trained(tmp_path, "--target", "lactate", "--preprocess", "gauss")
    lines = records("update", parent, process(tmp_path / "new.csv", rng), "--out", tmp_path / "new.onnx")
    assert [(line["target"], line["method"] == "unchanged") for line in lines] == [
        ("glucose", False),
        ("lactate", True),
    ]
    rows = [broth(9, rng)]
    [lactate], [before] = results(tmp_path / "new.onnx", rows, 1), results(parent, rows, 1)
    assert (lactate.value, lactate.quality, lactate.sound) == (pytest.approx(before.value), "uncertain", False)
    assert "no lab values of lactate" in lactate.reasons[0]
    assert trial(tmp_path / "new.onnx")[2] > 0.85

    update(parent, Data(process(tmp_path / "same.csv", rng, make=measure)), tmp_path / "same.onnx", "offset")
    assert results(tmp_path / "same.onnx", [measure(9, rng, lactate=2)], 1)[0].reasons == []


@pytest.mark.long
def test_a_logarithmic_model_of_diluted_samples_gets_a_factor(tmp_path, rng):
    titers = 10 ** (np.array(training_set(np.random.default_rng(0))[0]["glucose"]) / 5)
    parent = trained(tmp_path, "--log10", "--dilution", "10", "--preprocess", "gauss", glucose=titers.tolist())
    levels = rng.uniform(2, 18, 6)
    data = table(
        tmp_path / "new.csv", [measure(level, rng) for level in levels], glucose=[*2 * 10 ** (levels[:5] / 5), 0]
    )
    for method in ("offset", "auto"):
        outcome = update(parent, Data(data), tmp_path / "new.onnx", method)
        assert outcome.notes.left_out == {"its glucose is off the model's scale": ["p5"]}
        assert results(tmp_path / "new.onnx", [measure(10, rng)])[0].value == pytest.approx(200, rel=0.06)


@pytest.mark.long
def test_a_transferred_model_is_updated_on_its_new_instrument(tmp_path, rng):
    def other(values):
        return 0.6 * np.interp(AXIS + 2, AXIS, values) + 50

    parent, standards = trained(tmp_path, "--preprocess", "gauss"), [measure(level, rng) for level in range(20)]
    old, new = table(tmp_path / "a.csv", standards), table(tmp_path / "b.csv", list(map(other, standards)))
    output("transfer", parent, old, new, "--out", tmp_path / "moved.onnx")

    def make(level, rng):
        return other(broth(level, rng))

    update(tmp_path / "moved.onnx", Data(process(tmp_path / "new.csv", rng, make=make)), tmp_path / "new.onnx")
    error, covered, good = trial(tmp_path / "new.onnx", make)
    assert (error < 0.2, covered > 0.9, good > 0.8) == (True, True, True)


@pytest.mark.long
def test_two_instruments_are_updated_together_and_each_alone(tmp_path, rng):
    known, rows = training_set(rng)
    (tmp_path / "a.csv").write_bytes(wide_table(known, rows))
    (tmp_path / "b.csv").write_bytes(wide_table(known, [measure(level, rng) for level in known["glucose"]]))
    parent, options = tmp_path / "first.onnx", ("--target", "glucose", "--method", "pls", "--preprocess", "gauss")
    output("train", f"a={tmp_path / 'a.csv'}", f"b={tmp_path / 'b.csv'}", *options, "--out", parent)
    glucose = rng.uniform(2, 18, 20).round(2)
    a, b = (
        table(tmp_path / f"new-{name}.csv", [broth(level, rng) for level in glucose], glucose=glucose[:8])
        for name in "ab"
    )
    assert "all the model's instruments" in refusal("update", parent, f"a={a}", "--out", tmp_path / "new.onnx")
    assert len(records("update", parent, f"b={b}", f"a={a}", "--out", tmp_path / "new.onnx")) == 1
    (tmp_path / "a.csv").write_bytes(wide_table({"sample_id": ["x", "y"]}, [broth(9, rng), broth(9, rng)]))
    (tmp_path / "b.csv").write_bytes(wide_table({"sample_id": ["x"]}, [broth(9, rng)]))
    lines = records("predict", tmp_path / "new.onnx", f"a={tmp_path / 'a.csv'}", f"b={tmp_path / 'b.csv'}")
    assert [line["value"] for line in lines] == pytest.approx([9, 9], abs=0.3)


def test_mistakes_get_one_clear_message(first, tmp_path, rng):
    def refused(data, *words, model=first, out=tmp_path / "new.onnx"):
        return refusal("update", model, data, *words, "--out", out)

    good, rows = process(tmp_path / "good.csv", rng), [broth(9, rng) for _ in range(4)]
    assert "give it a new name" in refused(good, out=first)
    assert "for a model of concentrations" in refused(good, model=ROOT / "simulation/demo/particles.onnx")
    assert "--target titer: the model gives glucose" in refused(good, "--target", "titer")
    assert "glucose is in mM, but the model's unit is g/L" in refused(good, "--unit", "mM")
    assert "few.csv: too few lab values: glucose has 2" in refused(process(tmp_path / "few.csv", rng, lab=2))
    assert "none.csv: there are no lab values of glucose" in refused(table(tmp_path / "none.csv", rows))
    assert "trained on these very samples" in refused(first.with_name("standards.csv"))
    (tmp_path / "short.csv").write_bytes(wide_table({"glucose": [1, 2, 3, 4]}, np.array(rows)[:, :99], AXIS[:99]))
    assert "does not cover the model's axis" in refused(tmp_path / "short.csv")
    assert not (tmp_path / "new.onnx").exists()


def test_lab_values_that_hardly_differ_prove_no_refit_but_allow_an_offset(first, tmp_path, rng):
    levels = rng.uniform(9.99, 10.01, 8)
    data = table(tmp_path / "new.csv", [broth(level, rng) for level in levels], glucose=levels.tolist())
    [score] = records("update", first, data, "--out", tmp_path / "new.onnx")
    [answer] = results(tmp_path / "new.onnx", [broth(10, rng, medium=1)])
    assert "do not show that the new version follows glucose" in " ".join(score["warnings"])
    assert (answer.quality, answer.sound) == ("uncertain", False)
    output("update", first, data, "--method", "offset", "--out", tmp_path / "offset.onnx")
    assert not load_model(tmp_path / "offset.onnx").manifest.heads[0].is_unproven


def test_lab_values_in_another_unit_give_no_good_result(first, tmp_path, rng):
    levels = rng.uniform(2, 18, 8)
    data = table(tmp_path / "new.csv", [measure(level, rng) for level in levels], glucose=(levels / 1000).tolist())
    output("update", first, data, "--method", "offset", "--out", tmp_path / "new.onnx")
    assert trial(tmp_path / "new.onnx", make=measure)[2] == 0
