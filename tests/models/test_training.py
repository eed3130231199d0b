import numpy as np
import onnx
import pytest
from scipy import ndimage
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge as TheirRidge

from support.spectra import AXIS, band, measure, spectrum, training_set, two_column, wide_table
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model
from titerwatch.core.preprocess.recipe import Gauss
from titerwatch.export.spectral import export_spectral
from titerwatch.models.choices import Choices
from titerwatch.models.concentration import network
from titerwatch.models.concentration.calibration import calibrate
from titerwatch.models.concentration.methods import pls
from titerwatch.models.concentration.study import build_study
from titerwatch.models.concentration.task import graph_of
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data
from titerwatch.models.data.samples import read_samples
from titerwatch.models.fitting import ridge
from titerwatch.models.fitting.folds import held_out
from titerwatch.models.progress import unwatched


@pytest.mark.parametrize(
    ("method", "pca"), [("auto", None), ("pls", None), ("forest", None), ("forest", 4), ("svr", None), ("cnn", None)]
)
def test_every_method_learns_and_gives_a_standard_file(fit, rng, tmp_path, monkeypatch, method, pca):
    monkeypatch.setattr(network, "STEPS", 80)
    model, outcome = fit(*training_set(rng), method=method, group="mix", pca=pca)
    truth = rng.uniform(2, 18, 50)
    values = [result.value for [result] in model.predict([spectrum(measure(value, rng)) for value in truth])]
    assert np.sqrt(np.mean((values - truth) ** 2)) < 1
    assert (outcome.scores[0]["method"], outcome.scores[0]["r2"] > 0.95) == (method, True)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert b"site-packages" not in (tmp_path / "out.onnx").read_bytes()


@pytest.mark.parametrize("shape", [(40, 90), (40, 6)])
def test_ridge_gives_the_errors_of_refitting_without_each_group(rng, shape):
    x, groups, weights = rng.normal(size=shape), rng.integers(0, 12, 40), rng.uniform(0.2, 2, 40)
    y, rows = x[:, :2] + rng.normal(size=(40, 2)), ridge.Rows(groups, weights)
    ours = ridge.Ridge(x, rows)

    def errors(penalty):
        misses = np.empty_like(y)
        for test in groups == np.unique(groups)[:, None]:
            theirs = TheirRidge(penalty * ours.size).fit(x[~test], y[~test], rows.weights[~test])
            misses[test] = theirs.predict(x[test]) - y[test]
        return misses * rows.root

    tried = np.array([errors(penalty) for penalty in ridge.PENALTIES])
    best = np.sum(tried**2, axis=1).argmin(axis=0)
    np.testing.assert_allclose(ours.fit(y).errors, tried[best, :, [0, 1]].T, atol=1e-6)


@pytest.mark.parametrize("sigma", [1, 2, 5])
def test_gaussian_filters_equal_scipy(rng, sigma):
    rows = rng.normal(size=(3, len(AXIS)))
    for derivative in (0, 1):
        theirs = ndimage.gaussian_filter1d(rows, sigma, order=derivative, mode="nearest", truncate=3)
        np.testing.assert_allclose(Gauss(sigma, derivative).apply(rows, AXIS), theirs[:, ::sigma], atol=1e-12)


def test_auto_beats_pls_where_the_laser_power_varies(fit, rng):
    columns, rows = training_set(rng, groups=50)
    _, outcome = fit(
        columns, rows * rng.uniform(0.6, 1.4, (100, 1)) + rng.uniform(0, 900, (100, 1)) * band(600, 400), method="auto"
    )
    assert outcome.scores[0]["rmse"] < 0.9 * outcome.scores[0]["pls_rmse"]


def test_pls_equals_scikit_learn_in_every_fold(rng):
    x, y = rng.normal(size=(60, 80)), rng.normal(size=60)
    train_rows = ~held_out(np.arange(60), 0)
    predictions, _ = pls.paths(x, y, train_rows)
    for fold, rows in enumerate(train_rows):
        for components in (1, 4, 15):
            expected = PLSRegression(components, scale=False).fit(x[rows], y[rows]).predict(x)
            np.testing.assert_allclose(predictions[components - 1, fold], expected, atol=1e-8)


def test_folds_hold_each_row_out_once_and_never_split_a_group(rng):
    groups = rng.integers(0, 17, 200)
    folds = held_out(groups, 3)
    assert (folds.sum(axis=0) == 1).all()
    assert not any(set(groups[test]) & set(groups[~test]) for test in folds)


@pytest.mark.parametrize("method", ["auto", "pls"])
def test_validation_does_not_flatter_replicates_with_random_labels(fit, rng, method):
    columns, _ = training_set(rng, groups=50)
    twins = np.repeat(rng.normal(1000, 50, (50, len(AXIS))), 2, axis=0) + rng.normal(0, 1, (100, len(AXIS)))
    _, outcome = fit(columns, twins, method=method)
    assert outcome.scores[0]["r2"] < 0.2
    assert "the same reference values count as replicates, which leaves 50" in outcome.notes.assumed[-1]


@pytest.mark.parametrize("sign", ["a repeat's number", "nearly the same spectrum"])
def test_replicates_with_their_own_references_stay_together(fit, rng, sign):
    columns, rows = training_set(rng)
    columns["glucose"] = (columns["glucose"] + rng.normal(0, 0.01, 60)).tolist()
    if "number" in sign:
        columns["sample_id"] = [f"mix{n // 2}_rep{n % 2 + 1}" for n in range(60)]
    else:
        rows += np.repeat(rng.normal(0, 800, (30, len(AXIS))), 2, axis=0)
    _, outcome = fit(columns, rows)
    assert (25 < outcome.scores[0]["groups"] <= 30, sign in outcome.notes.assumed[-1]) == (True, True)


@pytest.mark.long
def test_several_analytes_with_their_own_units_and_gaps(fit, rng):
    columns, rows = training_set(rng)
    columns["Lactate [mM]"] = ["<LOQ", "", *columns.pop("lactate")[2:]]
    model, outcome = fit(columns, rows, ("glucose", "lactate"), method="auto")
    glucose, lactate = model.predict([spectrum(measure(12, rng, lactate=3))])[0]
    assert (glucose.unit, lactate.unit) == ("a.u.", "mM")
    assert (glucose.value, lactate.value) == pytest.approx((12, 3), abs=0.3)
    assert [score["rows"] for score in outcome.scores] == [60, 58]
    assert outcome.notes.left_out == {"lactate '<LOQ' is a limit, not a value": ["s0"], "it has no lactate": ["s1"]}


def test_a_solvent_is_subtracted_from_what_the_model_sees(fit, rng, tmp_path):
    solvent = measure(0, rng, lactate=0)
    (tmp_path / "water.txt").write_bytes(two_column(solvent))
    model, _ = fit(*training_set(rng), solvent=[str(tmp_path / "water.txt")], preprocess=["none"])
    [step] = model.manifest.inputs["spectrum"].prelude
    assert not step.apply(solvent[None], AXIS).any()
    assert model.predict([spectrum(measure(10, rng))])[0][0].value == pytest.approx(10, abs=0.3)


def test_channels_that_saturate_in_training_are_masked(fit, rng):
    columns, rows = training_set(rng)
    rows[:, 3:6], rows[7, 6] = 4095, 4095
    model, _ = fit(columns, rows)
    assert model.manifest.inputs["spectrum"].axis == np.delete(AXIS, range(3, 7)).tolist()
    new = measure(10, rng)
    new[3:7] = np.inf
    assert model.predict([spectrum(new)])[0][0].quality == "good"
    new[200] = 4095
    assert model.predict([spectrum(new)])[0][0].reasons[0] == "saturated at 800"


def test_faulty_rows_are_left_out_by_name(fit, rng):
    columns, rows = training_set(rng)
    rows[1], rows[2, 9], rows[3, :100] = 5, np.nan, np.inf
    rows[4:6] = rng.normal(600, 4, (2, len(AXIS)))
    model, outcome = fit(columns, rows, unit=["g/L"], group="mix")
    assert model.predict([spectrum(rng.normal(600, 4, len(AXIS)))])[0][0].quality == "bad"
    assert list(outcome.notes.left_out.values()) == [["s2"], ["s3"], ["s1"], ["s4", "s5"]]
    assert len(model.manifest.inputs["spectrum"].axis) == len(AXIS)


@pytest.mark.parametrize("options", [{"preprocess": ["crop:450:600,savgol"]}, {"trim": ["450:600"]}])
def test_trimming_narrows_what_a_spectrum_must_cover(fit, rng, options):
    model, _ = fit(*training_set(rng), **options)
    assert model.predict([spectrum(measure(10, rng)[20:120], AXIS[20:120])])[0][0].value == pytest.approx(10, abs=0.3)


@pytest.mark.long
def test_the_same_seed_gives_the_same_file(fit, rng):
    columns, rows = training_set(rng)
    assert fit(columns, rows, method="auto")[0].sha256 == fit(columns, rows, method="auto")[0].sha256


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"glucose": [3] * 60}, {}, "is 3 in every row"),
        ({"glucose": ["high"] * 60}, {"task": "concentration"}, "holds no numbers"),
        ({"glucose": [*range(6), *[""] * 54]}, {}, "6 usable spectra"),
        ({"mix": ["a", "b"] * 30}, {"group": "mix"}, "2 groups"),
        ({}, {"group": "batch"}, "--group batch: no such column; the table has sample_id, mix"),
        ({}, {"method": "magic"}, "choose from"),
        ({}, {"unit": ["a", "b"]}, "2 units for 1 targets"),
        ({"sample_id": ["s1"] * 3 + [f"t{n}" for n in range(57)]}, {}, "duplicate name: 3 spectra are called s1"),
        ({"glucose": [f"{n} g/L" for n in range(60)]}, {"unit": ["mM"]}, r"more than one unit \(g/L, mM\)"),
        ({"glucose": list(range(60))}, {"log10": True}, "needs positive references, and s0 has 0"),
        ({}, {"method": "dual-cnn"}, "needs two instruments"),
        ({}, {"trim": ["nir=1:2"]}, "no instrument nir"),
        ({}, {"dilution": "0.1"}, "a factor of 1 or more"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_earlier_model(fit, rng, tmp_path, change, options, cause):
    (tmp_path / "out.onnx").write_text("earlier")
    columns, rows = training_set(rng)
    with pytest.raises(TiterwatchError, match=cause):
        fit(columns | change, rows, **options)
    assert (tmp_path / "out.onnx").read_text() == "earlier"


def test_export_refuses_a_graph_that_disagrees_with_the_fitted_model(rng, tmp_path):
    (tmp_path / "table.csv").write_bytes(wide_table(*training_set(rng)))
    data = Data([tmp_path / "table.csv"], ["glucose"], preprocess=["none"])
    study = build_study(read_samples(data, Notes()), data, Notes())
    [fitted] = calibrate(study, Choices("pls"), unwatched)

    def off_in_one_row(source):
        values = fitted.part(source)
        return values + (np.arange(len(values)) == 17)[:, None] if isinstance(values, np.ndarray) else values

    with pytest.raises(TiterwatchError, match="not the fitted model's"):
        export_spectral(graph_of(study, [fitted._replace(part=off_in_one_row)], [], [], 0, False))


def double_a_weight(proto):
    proto.graph.initializer[0].CopyFrom(
        onnx.numpy_helper.from_array(2 * onnx.numpy_helper.to_array(proto.graph.initializer[0]), "constant0")
    )


def change_the_recipe(proto):
    proto.metadata_props[1].value = proto.metadata_props[1].value.replace('"p":0.01', '"p":0.2')


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (double_a_weight, "self-test failed"),
        (change_the_recipe, "self-test failed"),
        (lambda proto: setattr(proto.metadata_props[0], "value", "99"), "upgrade titerwatch"),
        (lambda proto: proto.ClearField("metadata_props"), "no titerwatch manifest"),
        (lambda proto: proto.ClearField("graph"), "not a model file"),
    ],
)
def test_a_changed_model_file_is_refused(model_path, tmp_path, tamper, cause):
    proto = onnx.load(model_path)
    tamper(proto)
    onnx.save(proto, tmp_path / "changed.onnx")
    with pytest.raises(TiterwatchError, match=f"changed.onnx: .*{cause}"):
        load_model(tmp_path / "changed.onnx")
