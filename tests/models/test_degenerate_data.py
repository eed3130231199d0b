"""Training data at the edge of what makes sense either gives a working model or a clear refusal. All is made up."""

import numpy as np
import pytest

from support.in_process import refusal
from support.spectra import AXIS, band, measure, spectrum
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.preprocess.recipe import Despike
from titerwatch.models.data.narrow_bands import sparing_bands

GLUCOSE = np.linspace(1, 20, 20)
BACKGROUND = 800 - AXIS / 2 + 1000 * band(880, 25)
TWO_CHANNELS = np.isin(AXIS, (600, 602))


def table(glucose=GLUCOSE):
    return {"glucose": glucose.tolist(), "group": range(len(glucose))}


def noise_free(glucose):
    return BACKGROUND + 60 * np.multiply.outer(glucose, band(520, 9))


@pytest.mark.parametrize("method", ["auto", "pls"])
def test_noise_free_spectra_give_an_exact_model(fit, method):
    model, _ = fit(table(), noise_free(GLUCOSE), method=method)
    [[result]] = model.predict([spectrum(noise_free(10.5))])
    assert (result.quality, result.low, result.high) == ("good", *[pytest.approx(10.5, abs=1e-3)] * 2)


def test_a_forest_that_makes_no_error_is_exported(fit):
    glucose = np.repeat([0.0, 1.0], 10)
    model, _ = fit(table(glucose), noise_free(glucose), method="forest", trim=["500:540"])
    assert model.predict([spectrum(noise_free(1.0))])[0][0].value == pytest.approx(1, abs=1e-4)


def test_a_fold_of_equal_spectra_teaches_nothing_and_is_said_to(fit):
    _, outcome = fit(table(), noise_free(1.0 * (GLUCOSE == 1)), method="auto", trim=["500:540"])
    assert "explains little" in outcome.scores[0]["warnings"][0]


def test_a_plate_of_one_wavelength_is_led_to_an_assay(tmp_path, rng):
    wells = [f"{row}{column:02}" for row in "AB" for column in range(1, 11)]
    densities = rng.normal(0.04 + 0.05 * GLUCOSE, 0.002).round(3)
    lines = ["Test name: Simulated,Date: 05.01.2024,Time: 10:00:00", "Absorbance", "", "Well,Content,Raw Data (450)"]
    lines += [f"{well},Sample X{number + 1},{densities[number]}" for number, well in enumerate(wells)]
    (tmp_path / "plate.csv").write_text("\n".join([*lines, ""]))
    (tmp_path / "lab.csv").write_text("well,glucose\n" + "".join(map("{},{}\n".format, wells, GLUCOSE, strict=True)))
    words = "train", "plate.csv", "--labels", "lab.csv", "--target", "glucose", "--out", "model.onnx"
    assert "`titerwatch assay" in refusal(*words, cwd=tmp_path)


@pytest.mark.parametrize(
    ("glucose", "scale", "cause"),
    [
        (GLUCOSE, 1e-170, "the spectra are all the same"),
        (GLUCOSE, 1e200, "every channel is saturated or empty"),
        (GLUCOSE * 1e200, 1, r"its glucose, 2e\+201, is off any scale"),
        (GLUCOSE * 1e-200, 1, "glucose is constant"),
        (1e9 + GLUCOSE * 1e-6, 1, "glucose is constant"),
    ],
)
def test_numbers_beyond_arithmetic_are_refused(fit, glucose, scale, cause):
    with pytest.raises(TiterwatchError, match=cause):
        fit(table(glucose), scale * noise_free(GLUCOSE))


@pytest.mark.parametrize("options", [{}, {"preprocess": ["crop:500:950,despike"]}], ids=str)
def test_a_band_two_channels_wide_is_kept_and_a_cosmic_ray_is_not(fit, rng, options):
    def narrow(glucose):
        return rng.normal(BACKGROUND + 100 * glucose * TWO_CHANNELS, 1)

    glucose = rng.uniform(0, 20, 40)
    model, outcome = fit(table(glucose), [narrow(value) for value in glucose], **options)
    assert outcome.scores[0]["rmse"] < 0.05
    [[struck]] = model.predict([spectrum(narrow(10) + 9000 * (AXIS == 760))])
    assert (struck.quality, struck.value) == ("good", pytest.approx(10, abs=0.1))


def test_a_narrow_band_too_weak_to_be_cut_in_training_is_spared_for_an_excursion(rng):
    rows = rng.normal(BACKGROUND + np.outer(GLUCOSE, TWO_CHANNELS), 4)
    np.testing.assert_array_equal(Despike().apply(rows, AXIS), rows)
    [step] = sparing_bands((Despike(),), rows, AXIS)
    excursion = rng.normal(BACKGROUND + 200 * TWO_CHANNELS, 4)[None]
    np.testing.assert_array_equal(step.apply(excursion, AXIS), excursion)


@pytest.mark.parametrize("seed", range(5))
def test_cosmic_rays_alone_spare_no_channel(seed):
    rng = np.random.default_rng(seed)
    rows = np.array([measure(10, rng) for _ in range(100)])
    rows[np.arange(40), rng.integers(5, len(AXIS) - 5, 40)] += 5000
    assert sparing_bands((Despike(),), rows, AXIS) == (Despike(),)
