import numpy as np
import pytest

from support.spectra import AXIS, band, measure, spectrum
from titerwatch.core.signal import saturation_level


def judge(model, *arguments, **facts):
    [[result]] = model.predict([spectrum(*arguments, **facts)])
    return result


def test_ordinary_spectra_are_good_and_their_intervals_hold(model, rng):
    truth = rng.uniform(1, 19, 400)
    results = [result for [result] in model.predict([spectrum(measure(value, rng)) for value in truth])]
    assert np.mean([result.quality == "good" for result in results]) > 0.93
    assert 0.9 < np.mean([one.low <= value <= one.high for one, value in zip(results, truth, strict=True)]) <= 1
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


def test_a_round_top_that_rounding_flattened_is_not_saturated(rng):
    for width in rng.uniform(10, 200, 300):
        values = rng.normal(0.5 * band(700, width), rng.uniform(0, 0.004)).round(3)
        assert saturation_level(spectrum(values)) == np.inf
