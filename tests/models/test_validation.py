"""Reports, `validate` and `transfer`."""

import json

import numpy as np
import pytest

from support.in_process import call, output, records, refusal
from support.spectra import AXIS, training_set, wide_table
from titerwatch.core.model_file import load_model


def write(path, columns, rows):
    path.write_bytes(wide_table(columns, rows))
    return path


def test_the_report_shows_the_scores_the_suspects_and_the_bands(fit, rng, tmp_path, page):
    columns, rows = training_set(rng)
    columns["sample_id"][8], columns["glucose"][8] = "<b>swapped</b>", columns["glucose"][8] + 6
    _, outcome = fit(columns, rows, method="auto", group="mix", unit=["g/L"])
    page.goto((tmp_path / "out.html").as_uri())
    text = page.inner_text("body")
    assert f"{outcome.scores[0]['rmse']:.4g}" in text
    assert f"tuned PLS, the same folds\t59\t30\t{outcome.scores[0]['pls_rmse']:.4g}" in text
    assert page.inner_text("#suspects1 + table tr:nth-child(2)").startswith("<b>swapped</b>")
    low, _, high = text.split("Important bands: ")[1].split()[:3]
    assert float(low) - 20 < 520 < float(high) + 20
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]


def test_validate_computes_its_statistics_and_holds_them_to_the_limits(model_path, rng, tmp_path):
    columns, rows = training_set(rng)
    columns["glucose"] = (1.1 * np.array(columns["glucose"])).tolist()
    table, report = write(tmp_path / "new.csv", columns, rows), tmp_path / "report.html"
    done = call(
        "validate",
        model_path,
        table,
        "--accept",
        "bias<=0.2",
        "--accept",
        "glucose:good>=80%",
        "--out",
        report,
        "--json",
    )
    score, values = (
        json.loads(done.stdout),
        np.array([result["value"] for result in records("predict", model_path, table)]),
    )
    errors = values - columns["glucose"]
    assert (score["rmse"], score["bias"]) == pytest.approx((np.sqrt(np.mean(errors**2)), errors.mean()))
    assert score["slope"] == pytest.approx(1 / 1.1, abs=0.01)
    assert score["repeatability"] == pytest.approx(np.sqrt(values.reshape(-1, 2).var(axis=1, ddof=1).mean()))
    assert (done.returncode, score["accepted"], score["not_met"]) == (4, False, ["bias<=0.2"])
    assert "1 of 2 acceptance limits are met" in report.read_text()
    assert records("validate", model_path, table, "--accept", "rmse<=2", "--out", report)[0]["accepted"]


def test_validate_refuses_the_training_set_another_unit_and_a_vague_limit(model_path, rng, tmp_path):
    table, out = write(tmp_path / "new.csv", *training_set(rng)), ("--out", tmp_path / "report.html")
    assert "needs an independent set" in refusal("validate", model_path, model_path.with_name("train.csv"), *out)
    assert "the model's unit is g/L" in refusal("validate", model_path, table, "--unit", "mM", *out)
    assert "write a share as 0.9" in refusal("validate", model_path, table, "--accept", "coverage>=90", *out)


def test_validate_is_not_flattered_by_a_rounded_export_or_by_missing_answers(model_path, rng, tmp_path):
    (columns, rows), out = training_set(np.random.default_rng(0), groups=60), ("--out", tmp_path / "report.html")
    assert "an independent set" in refusal(
        "validate", model_path, write(tmp_path / "old.csv", columns, rows.round()), *out
    )
    columns, rows = training_set(rng)
    rows[:30, 50] = np.nan
    done = call(
        "validate", model_path, write(tmp_path / "new.csv", columns, rows), "--accept", "rmse<=2", *out, "--json"
    )
    score = json.loads(done.stdout)
    assert (score["accepted"], score["unanswered"], score["coverage"] <= 0.5) == (False, 30, True)


def test_a_transfer_gives_a_new_version_for_the_new_probe_alone(fit, rng, tmp_path):
    def on_new_probe(columns, rows):
        shifted = np.array([np.interp(AXIS + 3, AXIS, row) for row in rows])
        return columns | {"serial": ["B"] * len(rows)}, rng.normal(shifted * np.linspace(0.3, 0.5, len(AXIS)) + 50, 1.5)

    columns, rows = training_set(rng)
    old, _ = fit(columns | {"serial": ["A"] * 60}, rows, method="auto")
    standards = training_set(rng, groups=6)
    paths = write(tmp_path / "old.csv", *standards), write(tmp_path / "new.csv", *on_new_probe(*standards))
    test, moved = write(tmp_path / "test.csv", *on_new_probe(*training_set(rng, groups=100))), tmp_path / "moved.onnx"
    output("transfer", tmp_path / "out.onnx", *paths, "--out", moved)
    [before], [after] = (records("validate", model, test) for model in (tmp_path / "out.onnx", moved))
    assert (before["good"], before["rmse"] > 1) == (0, True)
    assert (after["good"] > 0.85, after["rmse"] < 0.15, after["coverage"] > 0.9) == (True, True, True)
    new = load_model(moved).manifest
    assert new.provenance.parent == old.sha256
    assert new.heads[0].interval.constant > old.manifest.heads[0].interval.constant
    assert {result["quality"] for result in records("predict", moved, tmp_path / "table.csv")} == {"bad"}
    assert "give it a new name" in refusal("transfer", moved, *paths, "--out", moved)
    swapped = write(tmp_path / "swapped.csv", standards[0] | {"glucose": standards[0]["glucose"][::-1]}, standards[1])
    assert "is not one standard" in refusal("transfer", tmp_path / "out.onnx", paths[0], swapped, "--out", moved)
    few = write(tmp_path / "few.csv", {name: cells[:4] for name, cells in standards[0].items()}, standards[1][:4])
    assert "4 standards are in both sets" in refusal("transfer", tmp_path / "out.onnx", paths[0], few, "--out", moved)
