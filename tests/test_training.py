import dataclasses

import numpy as np
import onnx
import pytest
from sklearn.cross_decomposition import PLSRegression

from support.spectra import AXIS, measure, spectrum, training_set, wide_table
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model
from titerwatch.drivers.formats import read
from titerwatch.export.concentration import export_concentration
from titerwatch.export.train import train
from titerwatch.models.calibration import calibrate
from titerwatch.models.dataset import build_dataset
from titerwatch.models.folds import held_out
from titerwatch.models.methods import method_named, pls
from titerwatch.models.parts import Linear


@pytest.fixture
def fit(tmp_path):
    def fit(columns, rows, targets=("glucose",), **options):
        (tmp_path / "table.csv").write_bytes(wide_table(columns, rows))
        training = train([tmp_path / "table.csv"], tmp_path / "out.onnx", targets, **options)
        return load_model(tmp_path / "out.onnx"), training

    return fit


@pytest.mark.parametrize("method", ["pls", "forest", "cnn"])
def test_every_method_learns_and_its_file_gives_the_fitted_answers(fit, rng, tmp_path, method):
    model, training = fit(*training_set(rng), method=method, group="mix")
    [calibration] = training.calibrations
    truth = rng.uniform(2, 18, 50)
    rows = np.array([measure(value, rng) for value in truth])
    values = [result.value for [result] in model.predict([spectrum(row) for row in rows])]
    np.testing.assert_allclose(values, calibration.evaluate(rows, AXIS)[:, 0], atol=1e-3)
    assert np.sqrt(np.mean((values - truth) ** 2)) < 1
    assert (calibration.method, calibration.validation.r2 > 0.95) == (method, True)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert b"site-packages" not in (tmp_path / "out.onnx").read_bytes()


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


@pytest.mark.parametrize("group", ["mix", None])
def test_validation_does_not_flatter_replicates_with_random_labels(fit, rng, group):
    columns, _ = training_set(rng, groups=50)
    twins = np.repeat(rng.normal(1000, 50, (50, len(AXIS))), 2, axis=0) + rng.normal(0, 1, (100, len(AXIS)))
    _, training = fit(columns, twins, group=group)
    assert training.calibrations[0].validation.r2 < 0.2


def test_several_analytes_with_their_own_units_and_gaps(fit, rng):
    columns, rows = training_set(rng)
    columns["Lactate [mM]"] = ["<LOQ", "", *columns.pop("lactate")[2:]]
    model, training = fit(columns, rows, ("glucose", "lactate"))
    glucose, lactate = model.predict([spectrum(measure(12, rng, lactate=3))])[0]
    assert (glucose.unit, lactate.unit) == ("a.u.", "mM")
    assert (glucose.value, lactate.value) == pytest.approx((12, 3), abs=0.3)
    assert [one.validation.rows for one in training.calibrations] == [60, 58]
    assert "s0 is left out for lactate: '<LOQ' is not a number" in training.notes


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
    model, training = fit(columns, rows, units=["g/L"], group="mix")
    assert model.predict([spectrum(rng.normal(600, 4, len(AXIS)))])[0][0].quality == "bad"
    assert [note.split(":")[0] for note in training.notes] == [f"s{n} is left out" for n in (2, 3, 1, 4, 5)]
    assert len(model.manifest.inputs["spectrum"].axis) == len(AXIS)


def test_a_leading_crop_narrows_what_a_spectrum_must_cover(fit, rng):
    model, _ = fit(*training_set(rng), preprocess="crop:450:600,savgol")
    assert model.predict([spectrum(measure(10, rng)[20:120], AXIS[20:120])])[0][0].value == pytest.approx(10, abs=0.3)


def test_the_same_seed_gives_the_same_file(fit, rng):
    columns, rows = training_set(rng)
    assert fit(columns, rows)[0].sha256 == fit(columns, rows)[0].sha256


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"glucose": [3] * 60}, {}, "is 3 in every row"),
        ({"glucose": ["high"] * 60}, {}, "holds no numbers"),
        ({"glucose": [*range(6), *[""] * 54]}, {}, "6 usable spectra"),
        ({"mix": ["a", "b"] * 30}, {"group": "mix"}, "2 groups"),
        ({}, {"group": "batch"}, "--group batch: no such column; the table has sample_id, mix"),
        ({}, {"method": "magic"}, "choose from"),
        ({}, {"units": ["a", "b"]}, "2 units for 1 targets"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_earlier_model(fit, rng, tmp_path, change, options, cause):
    (tmp_path / "out.onnx").write_text("earlier")
    columns, rows = training_set(rng)
    with pytest.raises(TiterwatchError, match=cause):
        fit(columns | change, rows, **options)
    assert (tmp_path / "out.onnx").read_text() == "earlier"


def test_export_refuses_a_graph_that_disagrees_with_the_fitted_model(rng, tmp_path):
    class OffInOneRow(Linear):
        def predict(self, rows):
            return super().predict(rows) + (np.arange(len(rows)) == 17)

    (tmp_path / "table.csv").write_bytes(wide_table(*training_set(rng)))
    data = build_dataset(read(tmp_path / "table.csv"), [("glucose", None)])
    [fitted] = calibrate(data, method_named("pls"), ())
    wrong = dataclasses.replace(fitted, part=OffInOneRow(fitted.part.coefficients, fitted.part.intercept))
    with pytest.raises(TiterwatchError, match="not the fitted model's"):
        export_concentration(data, [wrong])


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
