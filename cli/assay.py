"""The command that reads plates off their own standards."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from titerwatch.cli.offline import failures_last
from titerwatch.cli.option_groups import OptionGroup, with_option_groups
from titerwatch.cli.options import settings_from
from titerwatch.cli.output import RESULT_HEADINGS, AsJson, print_json, print_table, printable, result_cells, tell
from titerwatch.cli.reading_options import AssayReading, read_settings

if TYPE_CHECKING:
    from titerwatch.core.assay.results import PlateReport


class AssayOptions(OptionGroup):
    """The keys of a monitor's `assay`."""

    curve: Annotated[str | None, Option(help="linear, log-log, 4pl (the default) or 5pl; or a280 or tcid50.")] = None
    analyte: Annotated[str | None, Option(help="What is measured. Default: concentration.")] = None
    unit: Annotated[str | None, Option(help="Default: as the plate map has it.")] = None
    wavelength: Annotated[float | None, Option(help="The one to read, where a file has several.")] = None
    reference_wavelength: Annotated[float | None, Option(help="One whose signal is subtracted, such as 570.")] = None
    blank: Annotated[bool | None, Option(help="Whether the blank wells' mean is subtracted. Default: it is.")] = None
    weights: Annotated[str | None, Option(help="none (the default), 1/y, 1/y2, 1/x or 1/x2.")] = None
    tolerance: Annotated[float | None, Option(help="The % that a standard or control may be off. Default: 20.")] = None
    max_cv: Annotated[float | None, Option(help="The CV, in %, that replicates may have. Default: 20.")] = None
    extinction: Annotated[float | None, Option(help="a280: the absorbance of 1 mg/mL, or 1 --unit, over 1 cm.")] = None
    path_cm: Annotated[float | None, Option(help="a280: the path length.")] = None
    max_absorbance: Annotated[float | None, Option(help="a280: the top of the linear range. Default: 2.5.")] = None
    volume_ml: Annotated[float | None, Option(help="tcid50: the inoculum in each well.")] = None
    infected_below: Annotated[float | None, Option(help="tcid50: a well with less signal is infected.")] = None
    infected_above: Annotated[float | None, Option(help="tcid50: a well with more signal is infected.")] = None
    endpoint: Annotated[str | None, Option(help="tcid50: spearman-karber (the default) or reed-muench.")] = None
    log10: Annotated[bool | None, Option("--log10", help="tcid50: give titers as their logarithms.")] = None


@with_option_groups
def assay(
    plates: Annotated[list[Path], Argument(help="A plate reader's files, or folders of them.")],
    *,
    reading: AssayReading,
    options: AssayOptions,
    out: Annotated[Path | None, Option(help="Save an HTML page with each plate's curve and wells.")] = None,
    json: AsJson = False,
) -> None:
    """Read samples off each plate's own standards, as for an ELISA; or by A280 or TCID50."""
    from titerwatch.core.assay.settings import Assay

    settings, chosen = read_settings(reading), settings_from(Assay, options.given())
    from titerwatch.workflows.assay.page import save_page
    from titerwatch.workflows.assay.reading import read_plates

    with failures_last() as failures:
        reports, notes = read_plates(chosen, plates, settings, failures)
        for note in notes:
            tell(f"note: {printable(note)}")
        _print_reports(reports, json)
        if out and reports:
            save_page(out, reports, chosen)
            tell(f"Wrote {out}")


def _print_reports(reports: Sequence[PlateReport], as_json: bool) -> None:
    """Print each plate's samples, and for people its verdict and curve."""
    for number, report in enumerate(reports):
        evaluation = report.evaluation
        if as_json:
            print_json(report.public_records())
            continue
        if number:
            print()
        print(
            printable(f"{report.name} " + ("passes" if report.passed else f"FAILS: {'; '.join(evaluation.failures)}"))
        )
        if evaluation.parameters:
            print("curve:", ", ".join(f"{name} {value:.5g}" for name, value in evaluation.parameters.items()))
        rows = []
        for result in report.results:
            *figures, quality, _ = result_cells(result)
            cv = None if result.cv is None else f"{result.cv:.1f}%"
            rows.append([*figures, cv, quality, "; ".join(report.own_reasons(result))])
        print_table([*RESULT_HEADINGS[:-2], "CV", *RESULT_HEADINGS[-2:]], rows)
