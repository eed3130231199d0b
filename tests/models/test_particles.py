"""Training and counting, on simulated fields."""

import shutil
from collections import Counter
from itertools import permutations

import numpy as np
import onnx
import pytest
import torch
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.model_file import load_model
from titerwatch.core.slim.detection import in_tiles
from titerwatch.core.slim.field import Field
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.simulators.slim_camera import BLUR, DEBRIS, as_tiff, frames, scene
from titerwatch.export.train import save, train
from titerwatch.models.choices import Choices
from titerwatch.models.data.request import Data
from titerwatch.models.particles import unet
from titerwatch.models.particles.cultures import ImagePair, annotate, pair_up
from titerwatch.models.particles.task import Cultures, assemble, fit_cultures
from titerwatch.models.progress import unwatched

MIX = {"clump": 30, "filament": 20}


def count(model, planes, **optics):
    return model.predict([Field("f", tuple(planes), optics=optics)])[0]


def share_right(result, truth):
    """Of all detections and true particles together."""
    viruses = [(x, y, kind) for x, y, kind in truth.particles if kind != DEBRIS]
    distance = cdist([(particle["x"], particle["y"]) for particle in result.particles], [(x, y) for x, y, _ in viruses])
    right = sum(
        row.min() < 3 and particle["label"] == viruses[row.argmin()][2]
        for particle, row in zip(result.particles, distance, strict=True)
    )
    return right / max(distance.shape)


def test_particles_are_found_and_named_and_debris_is_not(counter, rng):
    truth = scene(1000, {"clump": 120, "filament": 80}, rng)
    result = count(counter, frames(truth.phase, rng))
    assert result.quality == "good"
    assert share_right(result, truth) > 0.95
    record = result.public()
    assert record["labelled"] == Counter(particle["label"] for particle in record["particles"])
    assert record["counts"] == pytest.approx({"clump": 120, "filament": 80}, abs=2)
    assert record["per_mm2"]["clump"] == pytest.approx(record["counts"]["clump"] / 0.065**2)
    for particle in record["particles"]:
        assert sum(particle["probabilities"].values()) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("side", [64, 240, 513])
def test_an_empty_field_is_a_good_count_of_zero(counter, rng, side):
    result = count(counter, frames(scene(side, {}, rng).phase, rng))
    assert (result.quality, result.counts, result.particles) == ("good", {"clump": 0, "filament": 0}, [])


def test_ordinary_small_fields_are_good(counter, rng):
    fields = [scene(240, {"clump": rng.poisson(4), "filament": rng.poisson(3)}, rng) for _ in range(60)]
    assert np.mean([count(counter, frames(field.phase, rng)).quality == "good" for field in fields]) >= 0.95


FAULTS = {
    "soft focus": ("out of focus", lambda rng: frames(scene(512, MIX, rng, 1.4 * BLUR).phase, rng)),
    "no focus": ("out of focus", lambda rng: frames(scene(512, MIX, rng, 8 * BLUR).phase, rng)),
    "saturated": ("saturated", lambda rng: frames(scene(512, MIX, rng).phase, rng, light=50_000)),
    "saturated at 14 bits": ("saturated", lambda rng: frames(scene(512, MIX, rng).phase, rng, 12_000).clip(0, 16383)),
    "saturated at any level": ("saturated", lambda rng: frames(scene(512, MIX, rng).phase, rng).clip(0, 12_345)),
    "a little soft": ("out of focus", lambda rng: frames(scene(512, MIX, rng, 1.2 * BLUR).phase, rng)),
    "too sharp": ("sharper", lambda rng: frames(scene(512, MIX, rng, 0.8 * BLUR).phase, rng)),
    "smeared": ("smeared", lambda rng: [uniform_filter1d(scene(800, {"clump": 120}, rng).phase, 8)]),
    "overcrowded": ("overcrowded", lambda rng: frames(scene(512, {"clump": 400}, rng).phase, rng)),
    "heavier particles": (
        "unfamiliar",
        lambda rng: [(phase := scene(512, MIX, rng).phase) + 4 * (phase - 0.05).clip(0)],
    ),
    "noisy": ("as rough", lambda rng: [scene(512, MIX, rng).phase + rng.normal(0, 0.03, (512, 512)).astype("f4")]),
    "dark": ("no light", lambda rng: rng.integers(1, 5, (4, 64, 64), dtype="u2")),
    "blank": ("no slide", lambda rng: [np.full((64, 64), 0.1, "f4")]),
    "two fields' frames": (
        "do not match",
        lambda rng: [*(frames(scene(512, MIX, rng).phase, rng)[k] for k in range(4))],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_field_is_not_good(counter, rng, fault):
    reason, make = FAULTS[fault]
    result = count(counter, make(rng))
    assert result.quality != "good"
    assert reason in " ".join(result.reasons)


@pytest.mark.parametrize("blur", [0.96, 1, 1.04])
def test_a_slide_of_debris_and_a_scratch_counts_almost_nothing(counter, rng, blur):
    phase = scene(700, {DEBRIS: 100}, rng, blur * BLUR).phase
    phase[5:8, 100:500] += 0.1
    assert sum(count(counter, frames(phase, rng)).counts.values()) <= 2


def test_eight_bit_frames_are_good(counter, rng):
    for _ in range(5):
        assert count(counter, (frames(scene(512, MIX, rng).phase, rng) / 110).round().astype("u1")).quality == "good"


def test_another_scale_is_bad(counter, rng):
    assert count(counter, [scene(128, {}, rng).phase], pixel_nm=110).reasons == [
        "the pixel size is 110 nm, but the model's is 65 nm"
    ]


def test_a_wrong_frame_order_is_bad_or_harmless(counter, rng):
    planes = frames(scene(512, MIX, rng).phase, rng)
    results = {order: count(counter, planes[list(order)]) for order in permutations(range(4))}
    passed = {order: result.counts for order, result in results.items() if result.quality != "bad"}
    # Swapping the first and third frame changes a weak phase only in its third order.
    assert passed.keys() <= {(0, 1, 2, 3), (2, 1, 0, 3)}
    assert all(counts == pytest.approx(MIX, abs=2) for counts in passed.values())


def test_the_stain_is_registered_and_tells_virus_from_debris(rng, tmp_path):
    truth = scene(400, {"clump": 40}, rng)
    glow = np.roll(
        rng.poisson(100 + 300 * np.kron(truth.stained.reshape(100, 4, 100, 4).sum((1, 3)), np.ones((4, 4)))),
        (21, -17),
        (0, 1),
    )
    (tmp_path / "a.tif").write_bytes(as_tiff(truth.phase))
    (tmp_path / "b.tif").write_bytes(as_tiff(glow.astype("u2")))
    segmented, classes, _ = annotate(ImagePair(2, tmp_path / "a.tif", tmp_path / "b.tif"), ReadSettings(), 0.015)
    nearest = cdist(np.c_[segmented.objects.x, segmented.objects.y], [(x, y) for x, y, _ in truth.particles]).argmin(
        axis=1
    )
    assert classes.tolist() == [0 if truth.particles[number][2] == DEBRIS else 2 for number in nearest]
    assert Counter(classes.tolist()) == {2: 40, 0: 4}


def test_images_pair_by_name(tmp_path):
    names = ["f1_mFL.tif", "f1_mSLIM.tif", "f10_frame3.tif", "f10 Fluorescence.tif"]
    pairs = pair_up(1, [tmp_path / name for name in names])
    assert [(pair.phase.name, pair.fluorescence.name) for pair in pairs] == [(names[1], names[0]), (names[2], names[3])]


@pytest.mark.long
@pytest.mark.timeout(600)
def test_the_unet_trains_and_counts_and_no_field_is_on_both_sides(cultures, tmp_path, rng):
    fit = fit_cultures(Cultures(cultures, ReadSettings()), Choices("unet", epochs=3), unwatched)
    save(assemble(fit), tmp_path / "unet.onnx")
    assert 0.75e6 < sum(weights.numel() for weights in fit.network.module.parameters()) < 0.85e6
    assert (len(fit.train), len(fit.held_out), set(fit.train) & set(fit.held_out)) == (8, 2, set())
    truth = scene(701, MIX, rng)
    assert share_right(count(load_model(tmp_path / "unet.onnx"), [truth.phase]), truth) > 0.85


def test_tiles_leave_no_seam(rng, monkeypatch):
    monkeypatch.setattr(unet, "WIDTHS", [8] * len(unet.WIDTHS))  # how far it sees depends on its depth alone
    torch.manual_seed(0)
    network, image = unet.UNet(3, 0.01).double().eval(), rng.normal(0, 0.02, (203, 301))

    def run(piece):
        with torch.no_grad():
            return network(torch.from_numpy(piece)).numpy()

    np.testing.assert_array_equal(in_tiles(image, run, tile=96), in_tiles(image, run, tile=1024))


def test_the_report_has_its_figures(counter_path, page):
    page.goto(counter_path.with_suffix(".html").as_uri())
    assert page.locator("figcaption").all_inner_texts()[:3] == ["ROC curves", "Confusion matrix", "Learning curves"]
    assert all(page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 400)"))
    assert "filament" in page.locator("#scores").inner_text()
    name, *shares = page.locator("#responses tr").last.locator("td").all_inner_texts()
    assert (name, list(map(float, shares))) == ("filament", pytest.approx([0, 0, 100], abs=3))


@pytest.mark.parametrize("factor", [0.5, 1.02, 1.5])
def test_a_changed_model_fails_its_self_test(counter_path, tmp_path, factor):
    proto = onnx.load(counter_path)
    for weights in proto.graph.initializer:
        weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * factor, weights.name))
    onnx.save(proto, tmp_path / "changed.onnx")
    with pytest.raises(TiterwatchError, match="self-test failed"):
        load_model(tmp_path / "changed.onnx")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "f1_fluor.tif").unlink(), "f1_phase.tif: each field needs"),
        (
            lambda folder: shutil.copy(folder / "f2_fluor.tif", folder / "f1_fluor.tif"),
            "f1_fluor.tif: it does not show",
        ),
        (lambda folder: [path.unlink() for path in folder.glob("f[1-9]*")], "has one field"),
        (lambda folder: (folder / "f1_phase.tif").write_bytes(as_tiff(np.full((4, 64, 64), 99, "u2"))), "attenuation"),
    ],
)
def test_faulty_cultures_are_named(cultures, tmp_path, spoil, cause):
    spoil(shutil.copytree(cultures, tmp_path / "copy") / "clump")
    with pytest.raises(TiterwatchError, match=cause):
        train(Data([tmp_path / "copy"]), tmp_path / "out.onnx", Choices(task="particles"))
    assert not (tmp_path / "out.onnx").exists()
