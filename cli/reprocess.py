"""The `reprocess` command."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from titerwatch.cli import control
from titerwatch.cli import options as shared
from titerwatch.cli.option_groups import with_option_groups
from titerwatch.cli.output import AsCsv, AsJson, print_csv, print_json, printable, progress, tell
from titerwatch.cli.reading_options import (
    ImageReading,
    SampleReading,
    read_settings,
)
from titerwatch.core.errors import TiterwatchError

_COLUMNS = "sample", "role", "analyte", "value", "low", "high", "unit", "label", "quality", "reasons", "t2", "q", "file"
_JOURNAL_COLUMNS = "acquired", "batch", *_COLUMNS, "old_id", "old_value", "old_label", "old_quality"
SHOWN_FAILURES = 20


@with_option_groups
def reprocess(
    model: Path,
    archive: Annotated[list[str], Argument(help="Files and folders, as for predict; or a config, for its journal.")],
    out: Annotated[Path, Option(help="Where the results gather. Name it again to resume.")] = Path("rescored.sqlite"),
    workers: Annotated[int | None, Option(min=1, max=256, help="Local processes. Default: one a core.")] = None,
    scheduler: shared.Scheduler = None,
    monitor: control.Monitor = None,
    batch: Annotated[str | None, Option(help="A journal: only this batch.")] = None,
    since: control.Since = None,
    until: control.Until = None,
    send: Annotated[bool, Option("--send", help="A journal: also write them to its InfluxDB, as `rescored`.")] = False,
    *,
    reading: SampleReading,
    image_reading: ImageReading,
    csv: AsCsv = False,
    json: AsJson = False,
) -> None:
    """Score an archive again with another model. Old results stay as they are, and a run that was cut short resumes."""
    from titerwatch.core.files import model_bytes
    from titerwatch.core.model_file import load_model
    from titerwatch.daemon.config.file import load_config
    from titerwatch.daemon.journal.csv_export import records_csv
    from titerwatch.daemon.journal.reader import JournalReader
    from titerwatch.daemon.times import EVER
    from titerwatch.drivers.settings import ReadSettings
    from titerwatch.workflows.reprocess import scoring
    from titerwatch.workflows.reprocess.files import FileArchive
    from titerwatch.workflows.reprocess.journal import JournalArchive, Selection
    from titerwatch.workflows.reprocess.store import Store

    settings = read_settings(reading, image_reading)
    predictor = load_model(model)
    path = Path(archive[0])
    influxdb = None
    for_journals = {"--monitor": monitor, "--batch": batch, "--from": since, "--until": until, "--send": send}
    with ExitStack() as stack:
        items: FileArchive | JournalArchive
        if path.suffix.lower() in shared.CONFIG_ENDINGS:
            if len(archive) > 1 or settings != ReadSettings():
                raise TiterwatchError(
                    "a journal's data are already read: give the config alone, with no reading option"
                )
            config = load_config(path)
            start, end = shared.moment(since) or 0, shared.moment(until) or EVER
            if send:
                influxdb = config.outputs.influxdb
                if not influxdb:
                    raise TiterwatchError(f"--send: {path} has no outputs.influxdb")
            journal = stack.enter_context(JournalReader.open(config.state))
            selection = Selection(control.chosen_monitor(path, monitor), start, end, batch)
            items = JournalArchive(predictor, config, journal, selection)
        elif misplaced := [option for option, value in for_journals.items() if value]:
            raise TiterwatchError(f"{misplaced[0]} is for a journal: name its config in place of the files")
        else:
            items = FileArchive(predictor, archive, settings, out)

        store = stack.enter_context(Store.open(out, predictor.sha256))
        with progress("scoring") as advance:
            summary = scoring.rescore(model_bytes(model), items, store, scheduler, workers, advance)
        records = scoring.records(items, store, predictor.sha256)
        if json:
            print_json(records)
        elif csv:
            columns = _JOURNAL_COLUMNS if isinstance(items, JournalArchive) else _COLUMNS
            print_csv(records_csv(records, [*columns, "cv"]))  # last, so that no earlier column has moved
        else:
            _print_qualities(records, out)
        tell(f"Scored {summary.scored} item(s) now, and {summary.earlier} earlier.")
        if influxdb and isinstance(items, JournalArchive):
            tell(f"Wrote {scoring.send(items, store, predictor.sha256, influxdb)} points to {influxdb.database}.")
    if summary.failures:
        shown = "".join(f"\n  {printable(failure)}" for failure in summary.failures[:SHOWN_FAILURES])
        raise TiterwatchError(f"{len(summary.failures)} gave no result:{shown}")


def _print_qualities(records: Iterable[dict[str, Any]], out: Path) -> None:
    """Print how many of the results are good, uncertain and bad."""
    qualities = Counter(record["quality"] for record in records)
    counts = ", ".join(f"{qualities[quality]} {quality}" for quality in ("good", "uncertain", "bad"))
    print(f"{out} has {qualities.total()} results of this archive: {counts}. Add --csv or --json to print them.")
