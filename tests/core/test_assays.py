"""Plates read off their own standards, by A280 and by TCID50, through the command `assay`."""

import os
import re

import numpy as np
import pytest

from support import command
from support.in_process import call, output, records, refusal
from support.plates import LEVELS, WELLS, Plate, elisa, export
from titerwatch.core.assay.model import AssayModel
from titerwatch.core.assay.settings import Assay
from titerwatch.core.spectrum import Spectrum


@pytest.fixture
def read(tmp_path):
    """Return the function that gives a plate's lines by sample."""

    def read(plate, *options, wavelengths=(450,)):
        return {line["sample"]: line for line in records("assay", *plate.save(tmp_path, wavelengths), *options)}

    return read


def report_of(wells, **settings):
    """Return the report of a plate whose wells are each a name, a signal and their columns."""
    spectra = [
        Spectrum(name, np.array([450.0]), np.array([signal]), axis_unit="nm", metadata=columns)
        for name, signal, columns in wells
    ]
    [report] = AssayModel(Assay(**settings).model_file()).predict(spectra)
    return report


@pytest.fixture
def dnase(shared):
    runs = np.loadtxt(shared / "data" / "elisa-dnase.csv", delimiter=",", skiprows=1)
    return [runs[runs[:, 0] == run, 1:] for run in range(1, 12)]


def real_plate(run, held_out=()):
    """Return a real run as a plate, with the levels at these places in their order as samples."""
    plate, levels = Plate(levels=[], blanks=0), np.unique(run[:, 0]).tolist()
    for level, signal in run.tolist():
        is_sample = levels.index(level) in held_out
        [well] = plate.fill(f"at {level}" if is_sample else "", 0, wells=1, concentration="" if is_sample else level)
        plate.signals[well] = signal
    return plate


def test_the_4pl_of_a_real_run_has_the_known_parameters(dnase, tmp_path):
    printed = output("assay", *real_plate(dnase[0]).save(tmp_path), "--curve", "4pl")
    assert "curve: bottom -0.0078971, top 2.3772, midpoint 4.515, slope 0.94111" in printed


@pytest.mark.parametrize("held_out", [(3, 4), (2, 4), (3, 5), (2, 5)])
def test_levels_held_out_of_eleven_real_runs_are_read_back(dnase, read, held_out):
    lines = [line for run in dnase for line in read(real_plate(run, held_out)).values()]
    truths = [float(line["sample"].removeprefix("at ")) for line in lines]
    error = np.sqrt(np.mean([(line["value"] / truth - 1) ** 2 for line, truth in zip(lines, truths, strict=True)]))
    held = sum(line["low"] <= truth <= line["high"] for line, truth in zip(lines, truths, strict=True))
    good = sum(line["quality"] == "good" for line in lines)
    reach = np.median([line["high"] / line["value"] - 1 for line in lines])
    print(f"levels {held_out}: {error:.1%} RMS, {held} of {len(lines)} held, {good} good, reaching +{reach:.0%}")
    assert (len(lines), error <= 0.06, held >= 18, good >= 18, reach < 0.25) == (22, True, True, True, True)


RESPONSES = {
    "linear": lambda content: 0.05 + 0.02 * content,
    "log-log": lambda content: 0.05 + 0.04 * content**0.85,
    "4pl": elisa,
    "5pl": lambda content: 2.8 - 2.75 / (1 + (content / 12) ** 1.4) ** 0.4,
}


@pytest.mark.parametrize("weights", ["none", "1/y", "1/y2", "1/x", "1/x2"])
@pytest.mark.parametrize("curve", RESPONSES)
def test_each_curve_reads_its_own_shape(read, curve, weights):
    plate = Plate(RESPONSES[curve], noise=0)
    plate.fill("low", 2)
    plate.fill("diluted", 800, dilution=10)
    lines = read(plate, "--curve", curve, "--weights", weights)
    assert [(line["value"], line["unit"], line["quality"]) for line in lines.values()] == [
        (pytest.approx(2, rel=1e-3), "ng/mL", "good"),
        (pytest.approx(800, rel=1e-3), "ng/mL", "good"),
    ]


def test_weights_give_the_textbooks_weighted_line(read):
    plate = Plate(RESPONSES["linear"], blanks=0, noise=0.02)
    plate.fill("s", 10)
    levels = np.r_[LEVELS, LEVELS]
    slope, intercept = np.polyfit(levels, list(plate.signals.values())[:16], 1, w=1 / levels)
    curve = read(plate, "--curve", "linear", "--weights", "1/x2")["s"]["curve"]
    assert curve == pytest.approx({"intercept": intercept, "slope": slope}, rel=1e-3)


@pytest.mark.parametrize(("constant", "proportional", "pipetting"), [(0.005, 0, 0), (0.002, 0.02, 0.02)])
def test_intervals_hold_the_truth_whatever_the_noise(rng, constant, proportional, pipetting):
    def measure(content):
        signal = elisa(content * rng.normal(1, pipetting))
        return rng.normal(signal, np.hypot(constant, proportional * signal), 2)

    held, errors, reaches = [], [], []
    for _ in range(60):
        wells = [("s", signal, {"concentration": str(level)}) for level in LEVELS for signal in measure(level)]
        wells += [(f"at {truth}", signal, {}) for truth in (5, 15, 60) for signal in measure(truth)]
        for truth, result in zip((5, 15, 60), report_of(wells).results, strict=True):
            held.append((result.low or 0) <= truth <= (result.high or np.inf))
            if result.value:
                errors.append(result.value / truth - 1)
                reaches.append(result.high / result.value - 1)
    assert np.mean(held) >= 0.92
    assert np.median(reaches) < 2 * np.quantile(np.abs(errors), 0.95)


def test_an_interval_keeps_the_curves_own_error_however_many_wells_there_are(read):
    plate = Plate(noise=0.02)
    for well in plate.fill("many", 10, wells=40) + plate.fill("one", 10, wells=1):
        plate.signals[well] = elisa(10)
    many, one = (line["high"] - line["low"] for line in read(plate).values())
    assert one / 3 < many < one


def test_a_plate_with_less_colour_gives_the_same_values(read):
    for colour in (1.0, 0.8):
        plate = Plate(lambda content, colour=colour: colour * elisa(content), noise=0.003)
        plate.fill("ten", 10)
        plate.fill("eighty", 80)
        assert [line["value"] for line in read(plate).values()] == pytest.approx([10, 80], rel=0.03)


@pytest.mark.parametrize("response", [elisa, lambda content: 2.7 - elisa(content)], ids=["rising", "competitive"])
def test_beyond_the_range_there_is_a_bound_and_no_value(read, response):
    plate = Plate(response, blanks=0, noise=0.0005)
    plate.fill("strong", 5000)
    plate.fill("strong", 5000, dilution=10)
    plate.fill("weak", 0.1, dilution=2)
    plate.fill("between", 200)
    plate.fill("between", 200, dilution=1000)
    plate.fill("diluted into range", 500)
    plate.fill("diluted into range", 500, dilution=20)
    lines = read(plate)
    within = lines.pop("diluted into range")
    assert (within["value"], within["quality"], len(within["wells"])) == (pytest.approx(500, rel=0.02), "good", 2)
    assert [(line["value"], line["low"], line["high"], line["quality"]) for line in lines.values()] == [
        (None, 1000, None, "uncertain"),
        (None, None, 1.5625, "uncertain"),
        (None, 100, 781.25, "uncertain"),
    ]


def test_wells_that_say_over_or_invalid_count_as_that(read):
    plate = Plate()
    for name, cells in {
        "over": ["Over", "Over"],
        "invalid": ["Invalid"] * 2,
        "half": ["Invalid"],
        "odd": ["Over"],
    }.items():
        plate.signals.update(zip(plate.fill(name, 10), cells, strict=False))
    lines = read(plate)
    assert (lines["over"]["value"], lines["over"]["low"]) == (None, 100)
    assert (lines["invalid"]["quality"], lines["invalid"]["reasons"]) == ("bad", ["no valid reading in E03, F03"])
    assert (lines["half"]["quality"], lines["half"]["value"]) == ("uncertain", pytest.approx(10, rel=0.05))
    assert "wells disagree" in lines["odd"]["reasons"][0]

    plate.signals.update(A01="Over", A02="Over")
    assert read(plate)["over"]["low"] == 50


def test_replicates_and_dilutions_that_disagree_are_flagged(read):
    plate = Plate(noise=0)
    plate.fill("scattered", 10, wells=1)
    plate.fill("Scattered", 15, wells=1)
    plate.fill("matrix", 30)
    plate.fill("matrix", 40, dilution=4)
    plate.fill("hook", 0.1)
    plate.fill("hook", 5000, dilution=100)
    lines = read(plate)
    assert {line["quality"] for line in lines.values()} == {"uncertain"}
    assert lines["scattered"]["cv"] == pytest.approx(28.28, abs=0.02)
    assert lines["matrix"]["reasons"] == ["its dilutions disagree: 30 ng/mL at 1:1, 40 ng/mL at 1:4"]
    assert lines["hook"]["reasons"][0].startswith("its dilutions disagree")


def wrong_control(plate):
    plate.fill("QC", 30, concentration=20)


def contaminated_negative(plate):
    plate.fill("negative control", 5, concentration=0)


def swapped_standards(plate):
    for column in "12":
        plate.signals[f"C0{column}"], plate.signals[f"E0{column}"] = (plate.signals[f"{row}0{column}"] for row in "EC")


def scattered_replicates(plate):
    for number in range(6):
        plate.fill(f"s{number}", 10, wells=1)
        plate.fill(f"s{number}", 16, wells=1)


def no_colour(plate):
    plate.signals.update(zip(plate.signals, np.random.default_rng(1).normal(0.05, 0.002, 20), strict=True))


def no_signal(plate):
    plate.signals.update(dict.fromkeys(plate.signals, 0.0))


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (wrong_control, "the control QC reads 30"),
        (contaminated_negative, "should read 0 ng/mL"),
        (swapped_standards, "standards pass, and not"),
        (scattered_replicates, "sets of replicates have a CV above 20%"),
        (no_colour, "standards pass, and not"),
        (no_signal, "the same signal"),
    ],
)
def test_a_plate_that_fails_has_only_bad_results(read, spoil, why):
    plate = Plate(noise=0)
    plate.fill("product", 10)
    spoil(plate)
    lines = read(plate).values()
    assert {(line["quality"], line["plate_passed"]) for line in lines} == {("bad", False)}
    assert all(why in line["reasons"][0] for line in lines)


def test_controls_in_order_pass_and_a_failed_end_standard_only_shortens_the_range(read):
    plate = Plate(noise=0.002)
    plate.fill("QC mid", 22, concentration=20)
    plate.fill("negative control", 0, concentration=0)
    plate.fill("trace", 1.0)
    plate.signals["H01"] += 0.03
    lines = read(plate)
    assert (lines["QC mid"]["role"], lines["QC mid"]["quality"], lines["trace"]["high"]) == ("control", "good", 1.5625)


def test_a_reference_wavelength_takes_out_what_differs_between_wells(read, rng, tmp_path):
    plate = Plate(noise=0)
    plate.fill("s", 10)
    smudges = rng.uniform(0, 0.2, len(plate.signals))
    plate.signals = {
        well: (value + dirt, dirt) for (well, value), dirt in zip(plate.signals.items(), smudges, strict=True)
    }
    line = read(plate, "--reference-wavelength", 570, wavelengths=(450, 570))["s"]
    assert line["value"] == pytest.approx(10, rel=1e-3)
    assert "reads at 450, 570 nm; say which" in refusal("assay", *plate.save(tmp_path, (450, 570)))
    assert "no single read at 405 nm" in refusal("assay", *plate.save(tmp_path, (450, 570)), "--wavelength", 405)


def test_a_map_of_grids_and_a_stock_with_its_dilutions_are_read(tmp_path):
    plate = Plate(blanks=0, noise=0)
    plate.fill("s", 50, dilution=10)
    words = plate.save(tmp_path)
    factors = [f"{row},{2**number},{2**number},{'1:10' if number < 2 else ''}" for number, row in enumerate("ABCDEFGH")]
    grids = ["sample,1,2,3", "A,,,s", "B,,,s", "", "Conc. [mM],1,2,3", *(f"{row},100,100," for row in "ABCDEFGH")]
    words[-1].write_text("\n".join([*grids, "", "Dilution factor,1,2,3", *factors, ""]))
    [line] = records("assay", *words)
    assert (line["value"], line["unit"]) == (pytest.approx(50, rel=1e-3), "mM")
    text = words[-1].read_text()
    words[-1].write_text(text.replace("factor,1,2,3", "factor,1,,3"))
    assert "line 15 starts a grid whose columns are not numbered" in refusal("assay", *words)
    words[-1].write_text(text.replace(",", ";").replace("A;100;100", "A;62,5;62.5").replace("1:10", "1.000"))
    assert "1.000 is ambiguous" in refusal("assay", *words)


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("concentration (ng/mL)", "note", [], "it has no standards, and a 4pl curve needs 5"),
        ("A01,,,100.0", "A01,,,lots", [], "the standard A01 has the concentration 'lots'"),
        ("A01,,,100.0", "A01,,standard,", [], "the standard A01 has no `concentration`"),
        ("A01,,,100.0", "A01,,,0.1 ug/mL", [], "both ng/mL and ug/mL"),
        ("A01,,,100.0,1", "A01,,,100.0,2", [], "differ in both concentration and dilution"),
        ("A01,,,100.0,1", "A01,,,100.0,1:1.000", [], "map.csv line 2 has the dilution '1:1.000'"),
        ("", "", ["--unit", "g/L"], "both g/L and ng/mL"),
        ("", "", ["--curve", "6pl"], "--curve 6pl"),
        ("", "", ["--curve", "a280"], "a280 needs `extinction` (--extinction) and `path_cm` (--path-cm)"),
        ("", "", ["--volume-ml", "0.1"], "is for tcid50, and not for 4pl"),
        (" (ng/mL)", "", ["--curve", "tcid50", "--volume-ml", "0.1"], "not scored as 0 and 1"),
        ("", "", ["--out", "map.csv"], "end its name in .html"),
    ],
)
def test_a_mistake_in_the_map_or_the_options_is_one_message(tmp_path, old, new, options, message):
    plate = Plate()
    plate.fill("s", 10)
    words = plate.save(tmp_path)
    words[-1].write_text(plate.map().replace(old, new, 1))
    assert message in refusal("assay", *words, *options, cwd=tmp_path)


def test_each_plate_of_a_folder_has_its_own_curve_and_a_sample_that_was_not_read_is_named(tmp_path):
    for name, colour in (("bright", 1.0), ("pale", 0.5)):
        plate = Plate(lambda content, colour=colour: colour * elisa(content), noise=0)
        plate.fill("s", 10)
        (tmp_path / f"{name}.csv").write_bytes(export(plate.signals))
    plate.fill("forgotten", 10)
    (tmp_path / "map.csv").write_text(plate.map())
    done = call("assay", ".", "--plate-map", "map.csv", cwd=tmp_path)
    assert (done.returncode, done.stdout.count(" 10 "), done.stdout.count("passes")) == (0, 2, 2)
    assert done.stdout.count("no valid reading in E03, F03") == 2


def test_standards_that_a_map_gives_every_plate_serve_the_samples_of_a_named_one(tmp_path):
    plate = Plate(noise=0)
    plate.fill("s", 10)
    plate.signals["H12"] = 0.04
    words = plate.save(tmp_path)
    header, *rows = plate.map().splitlines()
    rows = [f"{row},{'plate' if ',s,' in row else ''}" for row in rows]
    words[-1].write_text("\n".join([f"{header},plate", *rows, "C03,other,,,,another", ""]))
    assert [(line["sample"], line["value"]) for line in records("assay", *words)] == [
        ("s", pytest.approx(10, rel=1e-3))
    ]


def test_a_file_of_two_plates_has_two_curves_and_a_kinetic_run_has_one():
    def spectra(colour, **columns):
        wells = [{"concentration": str(level)} for level in LEVELS] + [{}]
        return [
            Spectrum(
                "s", np.array([450.0]), np.array([colour * elisa(level)]), metadata={"well": well} | known | columns
            )
            for well, level, known in zip(WELLS, [*LEVELS, 10], wells, strict=False)
        ]

    model = AssayModel(Assay().model_file())
    two = model.predict(spectra(1) + spectra(0.5))
    assert [report.results[0].value for report in two] == pytest.approx([10, 10], rel=1e-3)
    [run] = model.predict(spectra(0.1, seconds="0") + spectra(1, seconds="60"))
    assert run.evaluation.parameters["top"] == pytest.approx(2.55, rel=1e-3)
    assert "last cycle" in run.evaluation.notes[0]


def test_a280_follows_beers_law_within_the_readers_range(read):
    plate = Plate(lambda content: 0.06 + 1.4 * 0.5 * content, levels=[], noise=0)
    plate.fill("pool", 20, dilution=10)
    plate.fill("neat", 20)
    plate.fill("wash", 0.001)
    options = "--curve", "a280", "--extinction", 1.4, "--path-cm", 0.5
    pool, neat, wash = read(plate, *options, wavelengths=(280,)).values()
    assert (pool["value"], pool["unit"], pool["quality"]) == (pytest.approx(20), "mg/mL", "good")
    assert 19.5 < pool["low"] < 20 < pool["high"] < 20.5
    assert (neat["low"], wash["high"]) == pytest.approx(((2.5 - 0.06) / 0.7, 0.03 / 0.7))

    plate.signals = {well: value for well, value in plate.signals.items() if well not in WELLS[:2]}
    assert "no blank" in read(plate, *options, wavelengths=(280,))["pool"]["reasons"][0]


def endpoint_plate(infected, wells, first, signals=(1, 0)):
    """Return a plate with a tenfold series from the dilution 10^-first, with so many wells of each infected."""
    plate = Plate(levels=[], blanks=0)
    for step, count in enumerate(infected):
        for number, well in enumerate(plate.fill("virus", 0, wells=wells, dilution=10 ** (first + step))):
            plate.signals[well] = signals[number >= count]
    return plate


# Tables 1 and 2 of Lei et al. (2020), doi:10.1007/s12250-020-00230-5. The volumes are those that its titers imply.
@pytest.mark.parametrize(
    ("infected", "wells", "first", "volume", "karber", "interval", "reed_muench"),
    [
        ((5, 3, 1, 0), 5, 5, 0.1, 2.00e7, (5.57e6, 7.15e7), 2.08e7),
        ((8, 7, 5, 3, 1), 8, 1, 0.1, 3.16e4, (8.42e3, 1.19e5), 3.16e4),
        ((6, 6, 6, 5, 3, 1), 6, 3, 0.05, 2.00e8, (5.24e7, 7.63e8), 2.00e8),
    ],
)
def test_tcid50_matches_published_examples(read, infected, wells, first, volume, karber, interval, reed_muench):
    plate, options = endpoint_plate(infected, wells, first), ("--curve", "tcid50", "--volume-ml", volume)
    line = read(plate, *options)["virus"]
    assert (line["value"], line["low"], line["high"]) == pytest.approx((karber, *interval), rel=0.004)
    assert read(plate, *options, "--endpoint", "reed-muench")["virus"]["value"] == pytest.approx(reed_muench, rel=0.004)


def test_tcid50_from_a_stain_with_bounds_and_cell_controls(read):
    def titer(infected, *options, cells=1.2):
        plate = endpoint_plate(infected, 6, 2, signals=(0.1, 1.2))
        plate.signals.update(dict.fromkeys(plate.fill("negative control", 0), cells))
        plate.rows = [row.replace(",100", ",10^-2") if row.endswith(",100") else row for row in plate.rows]
        return read(plate, "--curve", "tcid50", "--volume-ml", 0.1, "--infected-below", 0.6, *options)["virus"]

    sharp = titer((6, 6, 0, 0), "--log10")
    assert (sharp["value"], sharp["unit"], sharp["quality"]) == (pytest.approx(4.5), "log10 TCID50/mL", "good")
    assert sharp["high"] - sharp["low"] == pytest.approx(0.88, abs=0.01)
    assert (titer((6, 6, 6, 6))["low"], titer((0, 0, 0, 0))["high"]) == (1e6, 1e3)
    assert "dilutions disagree" in titer((6, 0, 5, 0))["reasons"][0]
    assert titer((0, 0, 6, 6))["quality"] == "bad"
    assert "cells with no virus are infected" in titer((6, 6, 0, 0), cells=0.1)["reasons"][0]


def test_the_page_needs_no_extra_and_keeps_names_as_text(tmp_path):
    plate = Plate()
    plate.fill("<script>x</script>", 10)
    plate.fill("strong", 1000)
    words = "assay", *plate.save(tmp_path), "--out", tmp_path / "p.html"
    imports = command.call(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    packages = set(re.findall(r"\| +(\w+)$", imports, re.M))
    assert "scipy" in packages
    assert not packages & {"sklearn", "torch", "matplotlib", "onnx", "pandas"}
    page = (tmp_path / "p.html").read_text()
    assert "<script" not in page
    assert all(part in page for part in ("&lt;script&gt;x", "The plate passes", "<polyline", "&gt; 100", "std 12.5"))


def test_training_on_a_plate_of_one_wavelength_leads_to_assay(tmp_path):
    plate, _, plate_map = Plate().save(tmp_path)
    words = "train", plate, "--labels", plate_map, "--target", "concentration", "--out", tmp_path / "m.onnx"
    assert "`titerwatch assay PLATE --plate-map MAP`" in refusal(*words)


def test_each_inner_level_of_the_real_runs_is_held_about_as_often_as_its_interval_says(dnase, read):
    lines = [line for run in dnase for level in range(1, 7) for line in read(real_plate(run, [level])).values()]
    held = [line["low"] <= float(line["sample"][3:]) <= line["high"] for line in lines if line["value"]]
    print(f"one level at a time: {sum(held)} of {len(held)} held")
    assert np.mean(held) >= 0.93


def test_wells_on_the_hook_do_not_hide_a_strong_sample(read):
    plate = Plate(lambda content: elisa(content) / (1 + (max(content - 300, 0) / 300) ** 2), noise=0)
    for dilution in (1, 100):
        plate.fill("diluted enough", 1000, dilution=dilution)
    for dilution in (1, 2):
        plate.fill("too strong", 600, dilution=dilution)
    enough, strong = read(plate).values()
    assert (enough["value"], strong["value"], strong["low"]) == (pytest.approx(1000, rel=0.01), None, 200)
    assert all(line["quality"] == "uncertain" and "hook effect" in line["reasons"][0] for line in (enough, strong))


@pytest.mark.parametrize("heading", ["Dil. factor", "Fold dilution", "Sample Dilution", "Verdünnung", "Dilutions"])
def test_a_dilution_is_applied_or_refused_whatever_its_heading(tmp_path, heading):
    plate = Plate(noise=0)
    plate.fill("s", 100, dilution=10)
    words = plate.save(tmp_path)
    words[-1].write_text(plate.map().replace("dilution", heading).replace(",10\n", ",1 in 10\n"), encoding="utf-8")
    assert records("assay", *words)[0]["value"] == pytest.approx(100, rel=1e-3)
    words[-1].write_text(plate.map().replace("dilution", f"pre-{heading}"), encoding="utf-8")
    assert "which may be a dilution" in refusal("assay", *words)


@pytest.mark.parametrize("row", ["C01,,masked,25.0,1,", "C01,,standard,25.0,1,x"])
def test_a_masked_standard_is_left_out_of_the_fit(tmp_path, row):
    plate = Plate(noise=0)
    plate.fill("s", 10)
    plate.signals["C01"] /= 2
    words = plate.save(tmp_path)
    words[-1].write_text(plate.map().replace("dilution", "dilution,Exclude").replace("C01,,,25.0,1", row))
    assert records("assay", *words)[0]["value"] == pytest.approx(10, rel=1e-3)


@pytest.mark.parametrize("header", ["1.0,2.0,3.0", "01,02,03"])
def test_a_grids_columns_may_be_numbered_as_a_program_writes_them(tmp_path, header):
    plate = Plate(blanks=0, noise=0)
    plate.fill("s", 10)
    words = plate.save(tmp_path)
    levels = [f"{row},{level},{level}," for row, level in zip("ABCDEFGH", LEVELS, strict=True)]
    words[-1].write_text("\n".join([f"sample,{header}", "A,,,s", "B,,,s", "", f"conc,{header}", *levels, ""]))
    assert records("assay", *words)[0]["value"] == pytest.approx(10, rel=1e-3)


def test_a_blank_that_absorbs_more_than_a_sample_casts_doubt_on_a280(read):
    plate = Plate(lambda content: 0.06 + content, levels=[], blanks=1, noise=0)
    plate.signals["A01"] = 0.5
    plate.fill("pool", 2)
    plate.fill("wash", 0.01)
    pool = read(plate, "--curve", "a280", "--extinction", 1, "--path-cm", 1, wavelengths=(280,))["pool"]
    assert (pool["quality"], "the blank absorbs more than D01, E01" in pool["reasons"][0]) == ("uncertain", True)


@pytest.mark.parametrize(("protein", "is_refused"), [(0, True), (3, False)])
def test_training_on_scans_of_a_colour_reaction_leads_to_assay(tmp_path, rng, protein, is_refused):
    axis = np.arange(260, 700, 5)
    shape = np.exp(-(((axis - 450) / 35) ** 2)) + protein * np.exp(-(((axis - 280) / 15) ** 2))
    plate = Plate(levels=np.linspace(1, 30, 12))
    plate.signals = {
        well: tuple(signal * shape + rng.uniform(0, 0.1) + rng.normal(0, 0.005, len(axis)))
        for well, signal in plate.signals.items()
    }
    scans, _, plate_map = plate.save(tmp_path, axis)
    options = "--target", "concentration", "--method", "pls", "--out", tmp_path / "m.onnx"
    done = call("train", scans, "--labels", plate_map, *options)
    assert (bool(done.returncode), "one band at 450 nm" in done.stderr) == (is_refused, is_refused)


@pytest.mark.parametrize(
    ("name", "right_score"),
    [("cell control", 0), ("CC", 0), ("mock", 0), ("cells only", 0), ("no virus", 0), ("virus control", 1)],
)
def test_the_controls_of_a_tcid50_plate_are_known_by_their_usual_names(read, name, right_score):
    plate = endpoint_plate((6, 6, 3, 0), 6, 2)
    wells = plate.fill(name, 0)
    for score in (0, 1):
        plate.signals.update(dict.fromkeys(wells, score))
        [line] = read(plate, "--curve", "tcid50", "--volume-ml", 0.1).values()
        assert line["plate_passed"] == (score == right_score)
