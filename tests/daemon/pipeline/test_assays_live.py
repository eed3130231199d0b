"""An assay in the daemon: its results, its alarms, and the trend of its curve."""

import csv
import json

import pytest

from support.in_process import records
from support.plates import Plate, elisa, export
from titerwatch.daemon.config.file import ConfigError
from titerwatch.daemon.outputs.influxdb.points import rescored_point

LIMITS = {"antigen": {"low": 5, "high": 50}}
START = 1_700_000_000


def plate_of(*contents, colour=1.0, seed=0, control=20):
    plate = Plate(lambda content: colour * elisa(content), noise=0.004, seed=seed)
    plate.fill("QC", control, concentration=20)
    for number, content in enumerate(contents, 1):
        plate.fill(f"s{number}", content)
    return plate


@pytest.fixture
def reader(desk, tmp_path):
    """Return the function that makes a desk with an assay, and a map of three samples."""

    def reader(**monitor):
        (tmp_path / "map.csv").write_text(plate_of(10, 10, 10).map())
        assay = {"curve": "4pl", "analyte": "antigen", "unit": "ng/mL"}
        return desk(
            monitor.pop("model", None), source={"plate_map": str(tmp_path / "map.csv")}, **{"assay": assay} | monitor
        )

    return reader


def test_the_daemon_gives_what_the_command_gives_and_can_compute_it_again(reader, tmp_path):
    line, plate = reader(), plate_of(10, 30, 500)
    line.deliver(export(plate.signals), export(plate_of(10, 30, 500, colour=0.5).signals))
    keys = "sample", "value", "low", "high", "cv", "quality", "reasons"
    stored = [result for result in line.results() if result.file == "1.csv"]
    assert [{key: offline[key] for key in keys} for offline in records("assay", *plate.save(tmp_path))] == [
        {key: getattr(result, key) for key in keys} for result in stored if result.analyte == "antigen"
    ]
    tops = [result.value for result in line.results() if result.analyte == "curve top"]
    assert tops == pytest.approx([2.5, 1.25], rel=0.03)
    line.restart()
    for result in (line.results()[1], line.results()[-2]):
        assert json.loads(line.command("explain", result.id, "--json"))["agrees"]
    assert "intact" in line.command("verify")
    line.command("backup", tmp_path / "backup")
    assert len(list(tmp_path.glob("backup/**/models/*.json"))) == 1


def test_a_plate_under_the_same_name_is_new_even_where_its_wells_read_the_same(reader):
    line, plate = reader(), plate_of(10, 20, 30)
    line.drop("plate.csv", export(plate.signals), seconds=START)
    line.drop("plate.csv", export(plate.signals), seconds=START)
    plate.signals["H03"] = elisa(22)
    line.drop("plate.csv", export(plate.signals), seconds=START)
    assert [result.sample for result in line.results()].count("s2") == 2


@pytest.mark.parametrize(
    ("limits", "content", "message"),
    [
        ({"high": 50}, 70, "ng/mL, above the upper limit of 50 (sample s2)"),
        ({"high": 50}, 500, "antigen is > 100 ng/mL, above the upper limit of 50 (sample s2)"),
        ({"high": 100}, 500, "antigen is > 100 ng/mL, above the upper limit of 100"),
        ({"high": 150}, 500, "antigen is > 100 ng/mL, and may be above the upper limit of 150"),
        ({"low": 5}, 0, "antigen is < 0.7812 ng/mL, below the lower limit of 5"),
        ({"low": 5}, 500, None),
        ({"low": 0, "high": 50}, 0, None),
    ],
)
def test_a_bound_alarms_unless_it_is_surely_within_the_limits(reader, limits, content, message):
    line = reader(limits={"antigen": limits})
    line.deliver(export(plate_of(10, content, 10).signals))
    messages = [alarm.message for alarm in line.standing().values()]
    assert [message in text for text in messages] == ([True] if message else [])


def test_samples_below_the_range_clear_the_alarm_of_an_impurity(reader):
    line = reader(limits={"antigen": {"high": 50}})
    line.deliver(export(plate_of(70, 0, 0).signals))
    line.deliver(export(plate_of(0, 0, 0, seed=1).signals))
    assert line.alarms() == [("specification", "raised"), ("specification", "cleared")]


def test_one_failed_plate_alarms_until_one_passes(reader, tmp_path):
    line = reader(limits=LIMITS)
    line.deliver(export(plate_of(10, 10, 10, control=40).signals))
    assert "a plate of 1.csv has failed: the control QC reads" in line.standing()["plate", ""].message
    line.restart()
    line.deliver(export(plate_of(10, 10, 10).signals))
    assert line.alarms() == [("plate", "raised"), ("plate", "cleared")]

    (tmp_path / "map.csv").write_text(plate_of(10, 10, 10).map().replace("ng/mL", "ug/mL"))
    line.deliver(export(plate_of(10, 10, 10).signals))
    assert "both ng/mL and ug/mL" in line.standing()["plate", ""].message
    assert line.results()[-1].quality == "bad"


def test_fading_reagents_show_in_the_curve_and_not_in_the_samples(reader, tmp_path, rng):
    line = reader()
    for day in range(36):
        plate = plate_of(*rng.normal(15, 0.5, 3), colour=rng.normal(1 if day < 30 else 0.8, 0.02), seed=day)
        rows = plate.map().splitlines()
        (tmp_path / "map.csv").write_text("\n".join([f"{rows[0]},batch", *(f"{row},B{day}" for row in rows[1:]), ""]))
        line.drop(f"{day}.csv", export(plate.signals), seconds=START + 86400 * day)
    [alarm] = line.standing().values()
    assert (alarm.kind, alarm.analyte, alarm.cause) == ("drift", "curve top", "instrument")
    assert "reagents" in alarm.message
    assert line.alarms() == [("drift", "raised")]


def test_each_vessel_gets_its_own_samples_off_the_shared_curve(reader):
    line = reader(vessels=["s1", "s2", "s3"])
    line.deliver(export(plate_of(10, 20, 30).signals))
    samples = [result for result in line.results() if (result.analyte, result.role) == ("antigen", "sample")]
    assert [result.value for result in samples] == pytest.approx([10, 20, 30], rel=0.03)
    assert len({result.monitor for result in samples}) == 3
    assert line.alarms() == []


def test_mistakes_in_an_assay_are_named(reader):
    with pytest.raises(ConfigError, match=r"assay\.wavelenght: unknown key; did you mean wavelength"):
        reader(assay={"wavelenght": 450})
    with pytest.raises(ConfigError, match="has no model"):
        reader(model="m.onnx")
    assert "did you mean antigen" in reader(limits={"antigne": {"low": 1}}).refusal("check")


def test_mapped_wells_that_a_file_lacks_are_reported(reader):
    line, plate = reader(), plate_of(10, 20, 30)
    line.deliver(export({well: signal for well, signal in plate.signals.items() if well not in ("E03", "G03", "H03")}))
    results = {result.sample: result for result in line.results()}
    assert [(results[name].quality, results[name].reasons) for name in ("s1", "s2", "s3")] == [
        ("uncertain", ["no valid reading in E03"]),
        ("bad", ["no valid reading in G03, H03"]),
        ("good", []),
    ]
    assert all(json.loads(line.command("explain", results[name].id, "--json"))["agrees"] for name in ("s1", "s2"))
    line.deliver(export({well: signal for well, signal in plate.signals.items() if well not in ("C03", "D03")}))
    assert "the control QC has no value" in line.standing()["plate", ""].message


def test_failed_plates_raise_no_second_alarm(reader):
    line = reader()
    for seed in range(3):
        line.deliver(export(plate_of(10, 10, 10, control=40, seed=seed).signals))
    assert {kind for kind, _ in line.alarms()} == {"plate"}


def test_the_cv_is_exported(reader):
    line = reader()
    line.deliver(export(plate_of(10, 10, 10).signals))
    control = next(result for result in line.results() if result.sample == "QC")
    rows = {row["sample"]: row for row in csv.DictReader(line.command("results", "--csv").splitlines())}
    assert float(rows["QC"]["cv"]) == rescored_point(control).fields["cv"] == control.cv > 0


def test_a_bound_is_explained_and_each_reprocessed_plate_names_its_file(reader, tmp_path):
    line, archive = reader(), tmp_path / "archive"
    archive.mkdir()
    for name, content in ("weak.csv", 10), ("strong.csv", 50):
        (archive / name).write_bytes(export(plate_of(content, 10, 10).signals))
    line.deliver(export(plate_of(10, 10, 500).signals))
    bound = line.results()[-1]
    assert "antigen of s3 is > 100.0 ng/mL" in line.command("explain", bound.id)
    model = json.loads(line.command("explain", bound.id, "--json"))["model"]["file"]
    lines = records("reprocess", model, archive, "--plate-map", tmp_path / "map.csv", "--out", tmp_path / "new.sqlite")
    assert {record["file"]: record["value"] for record in lines if record["sample"] == "s1"} == pytest.approx(
        {str(archive / "weak.csv"): 10, str(archive / "strong.csv"): 50}, rel=0.03
    )
