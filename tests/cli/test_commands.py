"""The commands that a new user meets first, from simulated files to an alarm."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.command import TITERWATCH, call, refusal
from support.in_process import output, records
from support.paths import ROOT
from support.spectra import measure, two_column


@pytest.mark.long
def test_from_simulated_tables_to_a_prediction(tmp_path):
    output("simulate", tmp_path)
    model = tmp_path / "titer.onnx"
    [score] = records("train", tmp_path / "simulated-absorbance.csv", "--target", "titer", "--out", model)
    assert (score["target"], score["method"], score["rmse"] < 2e4) == ("titer", "auto", True)
    wells = records("predict", model, tmp_path / "simulated-plate.csv")
    assert [well["sample"] for well in wells] == [f"simulated-plate:A0{column}" for column in (1, 2, 3)]
    assert [well["value"] for well in wells] == pytest.approx([5e5] * 3, rel=0.08)
    assert "PFU/mL" in output("predict", model, tmp_path / "simulated-plate.csv")


def test_inspect_gives_values_as_the_file_has_them(tmp_path):
    (tmp_path / "scan.csv").write_text("nm;OD\n3;0,5\n2;overflow\n1;0,25\n")
    [spectrum] = records("inspect", tmp_path / "scan.csv")
    expected = {"sample": "scan", "axis": [3, 2, 1], "values": [0.5, None, 0.25], "axis_unit": "nm", "acquired": None}
    assert spectrum | expected == spectrum
    assert "0.25 to 0.5 absorbance" in output("inspect", tmp_path / "scan.csv")


def test_an_unreadable_file_costs_no_other_its_answer(tmp_path, model_path, rng):
    (tmp_path / "a.txt").write_text("notes")
    (tmp_path / "b.txt").write_bytes(two_column(measure(5, rng)))
    done = call("predict", model_path, tmp_path, "--json")
    assert (done.returncode, json.loads(done.stdout)["sample"]) == (1, "b")
    assert "a.txt: unknown format" in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("inspect nothing.txt", "nothing.txt: cannot be opened"),
        ("inspect x --time-zone Mars", "--time-zone Mars"),
        ("predict nothing.onnx x", "nothing.onnx: No such file"),
        ("train x.csv --target a --out no/m.onnx", "the folder no does not exist"),
        ("status nothing.yaml", "titerwatch init"),
        ("check .", "Is a directory"),
    ],
)
def test_a_mistake_is_one_message(tmp_path, words, cause):
    assert cause in refusal(*words.split(), cwd=tmp_path)


def assert_the_demo_alarms(command, folder):
    done = subprocess.run(
        [command, "demo", "--seconds", "20", "--port", "0"], cwd=folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "simulated" in done.stdout
    assert re.search(r"http://127\.0\.0\.1:\d+.*begins to fall.*ALARM drift on raman", done.stdout, re.S)
    assert "ALARM" not in done.stdout.split("begins to fall")[0]


@pytest.mark.long
def test_the_demo_drifts_and_alarms(tmp_path):
    assert_the_demo_alarms(TITERWATCH, tmp_path)


@pytest.mark.long
def test_the_fed_batch_demo_lets_a_late_batch_pass_and_finds_a_stalled_one(tmp_path):
    words, printed = [TITERWATCH, "demo", "--fed-batch", "--seconds", "120", "--port", "0"], ""
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        while "ALARM" not in printed and (line := demo.stdout.readline()):
            printed += line
        demo.terminate()
        demo.communicate()
    assert re.search(r"SIM-001 starts late.*ALARM slow on raman.*SIM-002 is too slow", printed, re.S)
    assert demo.returncode == 0


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


@pytest.mark.install
@pytest.mark.timeout(900)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_plain_install_outside_the_checkout(tmp_path, origin):
    """Of the last commit."""
    pinned = "-c", ROOT / "constraints.txt"
    package = [*pinned, f"git+{ROOT.as_uri()}"]
    if origin == "wheel":
        subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, tmp_path / "clone"], check=True)
        shutil.rmtree(tmp_path / "clone")
        gather = [sys.executable, "-m", "pip", "wheel", "-q", *pinned, "--wheel-dir", tmp_path / "wheels"]
        subprocess.run([*gather, next(tmp_path.glob("*.whl"))], check=True)
        package = ["--no-index", "--find-links", tmp_path / "wheels", "titerwatch"]
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    binaries = tmp_path / "venv" / "bin"
    subprocess.run([binaries / "pip", "install", "-q", *package], check=True)
    assert "torch" not in subprocess.check_output([binaries / "pip", "list"], text=True)
    assert_the_demo_alarms(binaries / "titerwatch", tmp_path)
    [installed] = (tmp_path / "venv/lib").glob("*/site-packages/titerwatch/daemon/web/static")
    assert files_in(installed) == files_in(ROOT / "daemon/web/static")
    words = [binaries / "titerwatch", "train", "x.csv", "--target", "a", "--out", "m.onnx"]
    assert "needs the extra `train`" in subprocess.run(words, capture_output=True, text=True).stderr
