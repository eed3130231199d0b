"""Wrong lab values, and what a report says a model is fit for. The spectra are simulated unless `shared` gives them."""

import re

import numpy as np
import pandas as pd
import pytest

from support.in_process import output, records
from support.spectra import AXIS, band, measure, spectrum, training_set, wide_table
from titerwatch import Choices, Data, SpectralRegressor, TiterwatchError, train
from titerwatch.drivers.sheets.amounts import doubtful_points
from titerwatch.drivers.simulators import examples
from titerwatch.models.concentration.calibration import HeldOut, SuspectSplit
from titerwatch.models.concentration.suspects import screened
from titerwatch.models.tasks import load_study


def suspects_in(table, target="glucose", **options):
    """Screen a table without training on it, and return each suspect's cause by its samples' names."""
    choices = Choices(log10=options.pop("log10", False))
    study = screened(load_study(Data([table], target, **options), choices), choices)
    return {" ".join(suspect.samples): suspect.cause for suspect in study.suspects}


def table_of(values, rng, response=lambda value: value):
    """Return a table of single spectra, named s0 and so on, with these true values."""
    rows = pd.DataFrame([measure(response(value), rng) for value in values], columns=AXIS)
    return rows.assign(sample_id=[f"s{number}" for number in range(len(values))], glucose=values)


def with_three_errors(rng):
    """Return a training set in which mixtures 0 and 1 have each other's glucose, and 2 has ten times its own."""
    columns, rows = training_set(rng)
    glucose = np.array(columns["glucose"])
    assert abs(glucose[0] - glucose[2]) > 5
    glucose[:6] = *glucose[[2, 3, 0, 1]], *(10 * glucose[4:6])
    return columns | {"glucose": glucose.tolist()}, rows


def text_of(report):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", report.read_text(), flags=re.S).split())


@pytest.mark.long
def test_two_swapped_values_in_the_tutorial_are_named_and_do_no_harm(tmp_path):
    for path, content in examples._spectra_and_lab_sheet(tmp_path, np.random.default_rng(0)).items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    sheet = tmp_path / "simulated-lab.csv"
    command = (
        "train",
        tmp_path / "simulated-spectra",
        "--labels",
        sheet,
        "--target",
        "titer",
        "--out",
        tmp_path / "m.onnx",
    )
    [clean] = records(*command)
    assert (clean["suspects"], clean["rmse_with_suspects"], clean["warnings"]) == ([], None, [])

    lab = pd.read_csv(sheet)
    lab.iloc[[0, 1], 1] = lab.iloc[[1, 0], 1].to_numpy()
    lab.to_csv(sheet, index=False)
    [swapped] = records(*command)
    assert sorted(swapped["suspects"]) == ["S01", "S02"]
    assert swapped["rmse"] == swapped["rmse_without_suspects"] < 1.15 * clean["rmse"]
    assert swapped["rmse_with_suspects"] > 3 * clean["rmse"]
    report = text_of(tmp_path / "m.html")
    assert all(words in report for words in ("2 lab values look like gross errors", "likely swapped with S02"))


def test_replicates_are_set_aside_together_and_other_analytes_are_still_scored(fit, rng):
    model, outcome = fit(*with_three_errors(rng), ("glucose", "lactate"), group="mix")
    glucose, lactate = outcome.scores
    assert sorted(glucose["suspects"]) == [f"s{number}" for number in range(6)]
    assert (glucose["rows"], lactate["rows"], lactate["suspects"]) == (54, 60, [])
    assert sorted(warning.split(": ")[1] for warning in glucose["warnings"][:3]) == [
        "likely a slipped decimal point, since 2.88 would fit",
        "likely swapped with s0, s1",
        "likely swapped with s2, s3",
    ]
    assert len(outcome.notes.left_out["its glucose looks like a gross error"]) == 6
    [[result, _]] = model.predict([spectrum(measure(12, rng))])
    assert result.value == pytest.approx(12, abs=0.3)
    assert (result.high - result.low < 1, result.calibrated[1] < 20) == (True, True)


def test_an_option_keeps_them_in_and_they_are_still_named(rng, tmp_path):
    (tmp_path / "table.csv").write_bytes(wide_table(*with_three_errors(rng)))
    options = tmp_path / "table.csv", "--target", "glucose", "--group", "mix", "--method", "pls", "--preprocess", "snv"
    [kept] = records("train", *options, "--keep-suspects", "--out", tmp_path / "m.onnx")
    assert (len(kept["suspects"]), kept["rows"], kept["rmse"]) == (6, 60, kept["rmse_with_suspects"])
    assert "kept in the fit, as asked" in text_of(tmp_path / "m.html")

    [compared] = records("compare", *options, "--out", tmp_path / "c.html")
    assert (compared["suspects"], compared["rmse"] < kept["rmse_without_suspects"] / 2) == (kept["suspects"], True)
    assert "likely swapped with s0, s1" in text_of(tmp_path / "c.html")


def test_the_estimator_sets_aside_what_train_does(rng, tmp_path):
    columns, rows = with_three_errors(rng)
    lab = pd.DataFrame(columns).set_index("sample_id")
    spectra = pd.DataFrame(rows, index=lab.index, columns=AXIS)
    with pytest.warns(UserWarning, match="6 of 60 rows are not used\n  left out, as its glucose looks like a gross"):
        estimator = SpectralRegressor(4).fit(spectra, lab.glucose, lab.mix)
    assert sorted(suspect.samples for suspect in estimator.suspects_) == [["s0", "s1"], ["s2", "s3"], ["s4", "s5"]]
    by_hand = SpectralRegressor(4).fit(spectra[6:], lab.glucose[6:], lab.mix[6:])
    np.testing.assert_allclose(estimator.coef_, by_hand.coef_)
    np.testing.assert_allclose(estimator.vip_, by_hand.vip_)

    estimator.save(tmp_path / "saved.onnx")
    data = Data([lab.join(spectra)], "glucose", group="mix", preprocess="none")
    train(data, tmp_path / "trained.onnx", Choices("pls", components=4))
    assert (tmp_path / "saved.onnx").read_bytes() == (tmp_path / "trained.onnx").read_bytes()


@pytest.mark.parametrize(("factor", "log10"), [(10, False), (0.1, False), (1000, False), (0.001, False), (10, True)])
def test_a_slipped_decimal_point_is_named_with_the_value_that_would_fit(rng, factor, log10):
    table = table_of([15.0, *rng.uniform(5, 20, 29)], rng)
    table.loc[0, "glucose"] *= factor
    assert suspects_in(table, log10=log10) == {"s0": "likely a slipped decimal point, since 15 would fit"}


def test_a_wrong_value_that_nothing_explains_is_named_too(rng):
    table = table_of([5.0, *rng.uniform(0, 20, 29)], rng)
    table.loc[0, "glucose"] = 14
    assert suspects_in(table) == {"s0": "a wrong value, the wrong sample or a faulty spectrum"}


@pytest.mark.parametrize("seed", range(3))
def test_three_errors_among_fourteen_values_do_not_hide_each_other(seed):
    rng = np.random.default_rng(seed)
    table = table_of([3.0, 17.0, 12.0, *rng.uniform(0, 20, 11)], rng)
    table.loc[:2, "glucose"] = 17.0, 3.0, 1.2
    slip = "likely a slipped decimal point, since 12 would fit"
    assert suspects_in(table) == {"s0": "likely swapped with s1", "s1": "likely swapped with s0", "s2": slip}


def test_two_samples_of_a_dilution_series_are_named_without_the_others_of_their_levels(rng):
    table = table_of(np.repeat(np.arange(1.0, 16), 4), rng)
    table.loc[[4, 50], "glucose"] = table.glucose[[50, 4]].to_numpy()
    assert suspects_in(table) == {"s4": "likely swapped with s50", "s50": "likely swapped with s4"}


@pytest.mark.parametrize(
    ("extreme", "response"),
    [
        (200, lambda value: value),
        (100, lambda value: value),
        (45, lambda value: 30 * np.tanh(value / 30)),
        (0, np.sqrt),
    ],
)
def test_a_true_extreme_is_no_error_even_where_the_response_bends(rng, extreme, response):
    assert suspects_in(table_of([extreme, *rng.uniform(8, 20, 29)], rng, response)) == {}


def test_an_unusual_spectrum_is_no_evidence_against_the_lab(rng):
    table = table_of(rng.uniform(0, 20, 30), rng)
    table.loc[0, list(AXIS)] += 2000 * band(540, 30)
    assert suspects_in(table) == {}


def test_nothing_is_suspect_where_the_spectra_or_the_samples_cannot_tell(rng):
    unrelated = table_of(rng.uniform(0, 20, 40), rng).assign(glucose=rng.lognormal(0, 1.5, 40))
    few = table_of(rng.uniform(5, 20, 11), rng)
    few.loc[0, "glucose"] *= 10
    assert suspects_in(unrelated) == suspects_in(few) == {}


def test_no_score_is_given_if_only_suspects_were_tested(rng):
    columns, rows = with_three_errors(rng)
    table = pd.DataFrame(rows, columns=AXIS).assign(**columns)
    study = screened(load_study(Data([table], "glucose", group="mix"), Choices()), Choices())
    tested = HeldOut(np.arange(6), np.ones(6), np.ones(6), np.arange(6) // 2, np.ones((1, 6), dtype=bool))
    with pytest.raises(TiterwatchError, match="nearly all the glucose values that validation can test"):
        SuspectSplit.of(study, 0, tested)


@pytest.mark.parametrize("name", ["mixtures-785", "mixtures-timegate", "plate96", "bioreactors"])
def test_three_gross_errors_are_named_in_each_real_raman_set(shared, name):
    table = pd.read_csv(shared / "data" / f"raman-{name}.csv")
    assert suspects_in(table) == {}
    lab_values = table.groupby(["glucose", "group"]).ngroup()
    low, high, slipped = (lab_values == round(share * lab_values.max()) for share in (0.1, 0.9, 0.75))
    table.loc[low, "glucose"], table.loc[high, "glucose"] = table.glucose[high].max(), table.glucose[low].max()
    table.loc[slipped, "glucose"] *= 10
    causes = {names: cause.split()[1] for names, cause in suspects_in(table).items()}
    low, high, slipped = (" ".join(table.sample_id[rows]) for rows in (low, high, slipped))
    assert causes == {low: "swapped", high: "swapped", slipped: "a"}


@pytest.mark.parametrize(
    ("cells", "doubtful"),
    [
        (["510.000", "250000", "125.000 PFU/mL"], [0, 2]),
        (["510.000", "12.5", "4.619"], [0]),
        (["1.250", "12.500"], [0, 1]),
        (["510.000", "0.512"], []),
        (["4.619", "4.62", "5", ""], []),
    ],
)
def test_a_point_is_doubted_only_where_the_column_does_not_settle_it(cells, doubtful):
    assert doubtful_points(cells) == doubtful


def test_a_doubtful_point_and_a_negative_value_get_a_note(rng, tmp_path):
    columns, rows = training_set(rng)
    columns["glucose"] = ["510.000", -0.3, *(round(1000 * value) for value in columns["glucose"][2:])]
    (tmp_path / "table.csv").write_bytes(wide_table(columns, rows))
    point, negative, *_ = load_study(Data([tmp_path / "table.csv"], "glucose"), Choices()).data.notes.assumed
    assert point.startswith("the point is read as a decimal mark in the glucose of s0 (510.000);")
    assert negative.startswith("glucose is negative for s1 (-0.3);")


@pytest.mark.parametrize(
    ("lab_noise", "use"),
    [(0, "Fit for measuring glucose from"), (2.4, "Fit for following trends"), (20, "Not fit for use")],
)
def test_the_report_opens_with_what_the_model_is_fit_for(rng, tmp_path, lab_noise, use):
    table = table_of(rng.uniform(0, 20, 60), rng)
    table["glucose"] += rng.normal(0, lab_noise, 60)
    train(Data([table], "glucose", preprocess="snv"), tmp_path / "m.onnx", Choices("pls"))
    assert text_of(tmp_path / "m.html").split("training report ")[-1].startswith(use)


def test_a_report_warns_of_the_third_of_the_range_whose_intervals_fail(model_path, rng, tmp_path):
    values = np.linspace(1, 19, 45).round(2)
    rows = [measure(value, rng) for value in values]
    (tmp_path / "new.csv").write_bytes(wide_table({"glucose": (values + 2 * (values > 15)).tolist()}, np.array(rows)))
    output("validate", model_path, tmp_path / "new.csv", "--out", tmp_path / "v.html")
    assert re.findall(r"From (\S+) to (\S+) g/L, coverage is poor", text_of(tmp_path / "v.html")) == [("14.33", "21")]
