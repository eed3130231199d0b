"""The `spectra` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from titerwatch.cli.control import chosen_monitor
from titerwatch.cli.data_options import JournalPart, Tolerance
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.output import printable, tell


@with_option_groups
def spectra(
    config: Path,
    out: Annotated[Path, Option(help="The table to write, such as run7.csv. Two instruments get one each.")],
    *,
    part: JournalPart,
    tolerance_minutes: Tolerance = None,
    thinned: Annotated[
        bool, Option("--thinned", help="Only what training reads: those around each lab sample, and 1,000 others.")
    ] = False,
) -> None:
    """Export stored spectra as a table, with their lab values and batches."""
    from titerwatch.workflows.collected.table import write_tables

    written = write_tables(config, part.wanted(chosen_monitor(config, part.monitor)), tolerance_minutes, out, thinned)
    for note in written.notes.lines():
        tell(f"note: {printable(note)}")
    files = " and ".join(map(str, written.files))
    print(f"Wrote {written.spectra} spectra, with {written.lab_samples} lab samples, to {files}.")
