"""Each fault of a spectrum gets its verdict and its reason, and a real excursion is told from a fault."""

import math
import sys
from importlib import resources

import numpy as np
import pytest

from support.spectra import AXIS, band, measure, spectrum, training_set
from titerwatch.core.model_file import load_model
from titerwatch.core.preprocess.signal import saturation_level
from titerwatch.drivers.simulators import vaccine_line


def judge(model, *arguments, **facts):
    [[result]] = model.predict([spectrum(*arguments, **facts)])
    return result


def test_ordinary_spectra_are_good_and_their_intervals_hold(model, rng):
    truth = rng.uniform(1, 19, 400)
    results = [result for [result] in model.predict([spectrum(measure(value, rng)) for value in truth])]
    assert np.mean([result.quality == "good" for result in results]) > 0.93
    covered = [result.low <= value <= result.high for result, value in zip(results, truth, strict=True)]
    assert 0.9 < np.mean(covered) <= 1
    assert {result.unit for result in results} == {"g/L"}
    assert all(bool(result.reasons) == (result.quality != "good") for result in results)


def test_a_reversed_wider_axis_with_faults_outside_the_model_gives_the_same(model, rng):
    values = measure(10, rng)
    wider = judge(model, np.r_[np.nan, np.inf, values][::-1], np.r_[396, 398, AXIS][::-1])
    assert (wider.quality, wider.value) == ("good", judge(model, values).value)


def test_a_cosmic_ray_changes_nothing(model, rng):
    values = measure(10, rng)
    struck = judge(model, values + 20000 * (AXIS == 760))
    assert struck.quality == "good"
    assert struck.value == pytest.approx(judge(model, values).value, abs=0.05)


def with_value(values, value):
    return np.where(AXIS == 520, value, values)


FAULTS = {
    "does not cover": (lambda v: (v[20:], AXIS[20:]), {}, False),
    "does not cover the model's axis at 40 channels": (
        lambda v: (np.delete(v, range(50, 90)), np.delete(AXIS, range(50, 90))),
        {},
        False,
    ),
    "axis unit is nm": (lambda v: (v,), {"axis_unit": "nm"}, False),
    "unit is absorbance": (lambda v: (v,), {"value_unit": "absorbance"}, False),
    "flat": (lambda v: (v * 0,), {}, False),
    "not finite at 520": (lambda v: (with_value(v, np.nan),), {}, False),
    "saturated at 520": (lambda v: (with_value(v, np.inf),), {}, False),
    "saturated at": (lambda v: (np.minimum(v, 1800),), {}, True),
    "saturated": (lambda v: (v,), {"ceiling": 1800}, True),
    "signal too weak": (lambda v: (600 + v / 10,), {}, True),
    "signal too strong": (lambda v: (v * 10,), {}, True),
    "Q residual": (lambda v: (v + 900 * band(610, 8),), {}, True),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_faults_are_bad_with_their_reason(model, rng, reason):
    damage, facts, has_value = FAULTS[reason]
    result = judge(model, *damage(measure(10, rng)), **facts)
    assert (result.quality, result.sound, result.value is not None) == ("bad", False, has_value)
    assert reason in result.reasons[0]


def test_a_blocked_laser_is_bad_even_with_a_cosmic_ray(model, rng):
    result = judge(model, with_value(rng.normal(600, 4, len(AXIS)), 60000))
    assert result.quality == "bad"
    assert "signal too weak" in result.reasons[0]


def test_a_value_past_the_calibrated_range_is_unclipped_and_not_good(model, rng):
    result = judge(model, measure(25, rng))
    assert (result.quality, result.value > 23, result.sound) == ("uncertain", True, True)
    assert not judge(model, measure(25, rng) + 300 * band(620, 10)).sound
    assert judge(model, measure(-2, rng)).value < -0.5
    assert "outside the calibrated range" in " ".join(result.reasons)


@pytest.mark.parametrize("options", [{"preprocess": ["savgol"]}, {"method": "svr"}, {"log10": True}], ids=str)
def test_only_a_real_excursion_is_sound_and_it_is_never_bad(fit, rng, options):
    columns, rows = training_set(rng)
    model, _ = fit(columns | {"glucose": [value + 5 for value in columns["glucose"]]}, rows, **options)
    for glucose in (30, 100, 1000):
        result = judge(model, measure(glucose, rng))
        assert (result.quality, result.sound, result.value > 25) == ("uncertain", True, True), glucose
    faults = measure(-137, rng), 5 * measure(10, rng), measure(10, rng) + 20000 * band(530, 3)
    assert [judge(model, values).sound for values in faults] == [False] * 3


@pytest.mark.parametrize("options", [{"preprocess": ["savgol"]}, {"preprocess": ["savgol,snv"]}, {}], ids=str)
def test_a_foreign_band_that_carries_the_value_out_of_range_is_not_sound(fit, rng, options):
    columns, rows = training_set(rng)
    # The background's swings widen the limit on Q, as they do in real spectra.
    swings = np.array([band(centre, 60) for centre in range(400, 1000, 150)])
    model, _ = fit(columns, rows + rng.uniform(0, 1500, (60, 4)) @ swings, **options)
    background = rng.uniform(500, 1000, 4) @ swings
    for height in (600, 1500, 6000):
        foreign = judge(model, measure(15, rng) + background + height * band(526, 14))
        assert (foreign.value > 20, foreign.sound) == (True, False), height
        assert "the spectrum holds something foreign, which no amount of glucose explains" in foreign.reasons
        assert judge(model, measure(15 + height / 60, rng) + background).sound, height


def test_a_value_far_below_zero_is_bad_and_not_sound(fit, rng):
    model, _ = fit(*training_set(rng), preprocess=["savgol"])
    result = judge(model, measure(-132, rng))
    assert (result.quality, result.sound, result.value) == ("bad", False, pytest.approx(-132, abs=1))
    assert any("far below zero" in reason for reason in result.reasons)


@pytest.mark.parametrize("recipe", ["savgol", "savgol,asls,snv"])
def test_a_sample_that_has_run_out_is_sound_however_far_the_calibration_is_from_zero(fit, rng, recipe):
    glucose = rng.uniform(15, 20, 60)
    rows = [measure(value, rng) for value in glucose]
    model, _ = fit({"glucose": glucose.tolist(), "group": range(60)}, rows, preprocess=[recipe])
    result = judge(model, measure(0, rng))
    assert (result.quality, result.sound, result.value < 1) == ("uncertain", True, True)


def test_a_flood_of_another_substance_is_no_excursion_of_the_analyte(model, rng):
    result = judge(model, measure(10, rng, lactate=1000))
    assert (result.value > 20, result.quality, result.sound) == (True, "bad", False)


@pytest.mark.parametrize("extreme", [sys.float_info.max, -sys.float_info.max, 1e200, 3.4e38, 1e29])
@pytest.mark.parametrize("channels", [slice(-94, None), slice(1000, 1010, 2), slice(None)])
def test_values_at_the_end_of_arithmetic_are_plainly_bad(rng, extreme, channels):
    model = load_model(resources.files("titerwatch.simulation.demo") / "raman.onnx")
    values = vaccine_line.raman_spectrum(4e5, rng)
    values[channels] = extreme
    result = judge(model, values, vaccine_line.RAMAN_AXIS)
    assert (result.quality, result.sound) == ("bad", False)
    numbers = result.value, result.low, result.high, result.t2, result.q
    assert all(number is None or math.isfinite(number) for number in numbers)


def test_a_round_top_that_rounding_flattened_is_not_saturated(rng):
    for width in rng.uniform(10, 200, 300):
        values = rng.normal(0.5 * band(700, width), rng.uniform(0, 0.004)).round(3)
        assert saturation_level(spectrum(values)) == np.inf
