"""Which bands make a spectrum's T² and Q."""

import pytest

from support.spectra import AXIS, band, measure, spectrum
from titerwatch.core.predictor import predict_all
from titerwatch.core.spectral.contributions import contributions


def test_they_add_up_to_the_rise_in_t2_and_q_and_point_at_its_cause(model, rng):
    usual, odd = measure(10, rng, lactate=2), measure(18, rng, lactate=2) + 100 * band(610, 8)
    before, after = (prediction.results[0] for prediction in predict_all(model, [spectrum(usual), spectrum(odd)]))
    assert list(model.aligners[model.inputs[0]].axis) == list(AXIS)
    centres, t2, q = contributions(model, model.inputs[0], odd, usual)
    assert (t2.sum(), q.sum()) == pytest.approx((after.t2 - before.t2, after.q - before.q), rel=1e-3)
    assert (centres[t2.argmax()], centres[q.argmax()]) == pytest.approx((520, 610), abs=10)
