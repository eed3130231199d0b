"""Printing: JSON Lines for programs, aligned columns for people."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from titerwatch.core.text.units import readable

if TYPE_CHECKING:
    from titerwatch.core.predictor import Prediction
    from titerwatch.core.result import Result
    from titerwatch.models.outcome import Outcome

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines and nothing else.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="For a spreadsheet.")]
Totals = Annotated[bool, typer.Option("--totals", help="Particles: one line a specimen, over its good fields.")]
RESULT_HEADINGS = ["sample", "analyte", "value", "95% interval", "unit", "quality", "reasons"]
_TOTALS_FIGURES = ["class", "count", "95% interval", "per mm²", "95% interval", "labelled"]
_PROGRESS_STEPS = 1000


def print_json(records: Iterable[object]) -> None:
    """Print each record as one line of JSON, with null for NaN and infinity."""
    import msgspec

    for record in records:
        sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
    sys.stdout.buffer.flush()


def print_csv(blocks: Iterable[str]) -> None:
    """Print blocks of CSV text as UTF-8, with their line ends unchanged."""
    sys.stdout.buffer.writelines(block.encode() for block in blocks)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print the rows in aligned columns under their headings, or nothing if there are no rows."""
    lines = [[_cell(value) for value in row] for row in rows]
    if not lines:
        return
    lines.insert(0, list(headings))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_records(records: Sequence[dict[str, Any]], as_json: bool, hidden: Sequence[str] = ()) -> None:
    """Print records as JSON Lines, or as a table without the `hidden` columns and those that are empty throughout."""
    if as_json:
        print_json(records)
    elif records:
        keys = [key for key in records[0] if key not in hidden]
        shown = [key for key in keys if not all(_is_empty(record[key]) for record in records)]
        print_table(shown, ([record[key] for key in shown] for record in records))


def print_predictions(predictions: Iterable[Prediction], as_json: bool) -> None:
    """Print a model's predictions as JSON Lines, or as a table with a row for each analyte or called class."""
    if as_json:
        print_json(record for prediction in predictions for record in prediction.public_records())
    else:
        results = (result for prediction in predictions for result in prediction.results)
        print_table(RESULT_HEADINGS, (result_cells(result) for result in results if result.is_shown))


def print_totals(specimens: Iterable[dict[str, Any]], as_json: bool) -> None:
    """Print each specimen's totals, given as its JSON record. The table for people has a row for each class."""
    if as_json:
        print_json(specimens)
        return
    rows = []
    for totals in specimens:
        specimen = [totals["specimen"], totals["fields"], totals["left_out"]]
        verdict = [totals["quality"], "; ".join(totals["reasons"])]
        for name, count in totals["counts"].items():
            count_interval = " to ".join(map(readable, totals["intervals"][name]))
            density_interval = " to ".join(map(readable, totals["per_mm2_intervals"][name]))
            density, labelled = totals["per_mm2"][name], totals["labelled"][name]
            rows.append([*specimen, name, count, count_interval, density, density_interval, labelled, *verdict])
        if not totals["counts"]:
            rows.append([*specimen, *(None for _ in _TOTALS_FIGURES), *verdict])
    print_table(["specimen", "fields", "left out", *_TOTALS_FIGURES, "quality", "reasons"], rows)


def print_outcome(outcome: Outcome, as_json: bool, closing: str) -> None:
    """Print a study's scores, and for people a closing line. Its notes and warnings go to standard error."""
    for note in outcome.notes.lines():
        tell(f"note: {printable(note)}")
    for score in outcome.scores:
        for warning in score.get("warnings", ()):
            tell(f"warning: {printable(warning)}")
    print_records(
        outcome.scores, as_json, hidden=["warnings", "suspects", "rmse_with_suspects", "rmse_without_suspects"]
    )
    if not as_json:
        print(f"The data are simulated. {closing}" if outcome.notes.simulated else closing)


@contextmanager
def progress(doing: str = "fitting") -> Iterator[Callable[[float], None]]:
    """Show how far some work has got, and yield the function that takes each further share of it.

    A terminal gets a bar. Anything else gets a line at each quarter.
    """
    is_terminal = sys.stderr.isatty()
    done = 0.0

    def advance(share: float) -> None:
        """Add this share of the whole work to what is done."""
        nonlocal done
        quarters_before = _whole_quarters(done)
        done += share
        bar.update(round(_PROGRESS_STEPS * done) - bar.pos)
        if not is_terminal and _whole_quarters(done) > quarters_before:
            tell(f"{doing}: {_whole_quarters(done) / 4:.0%}")

    label = doing.capitalize()
    with typer.progressbar(length=_PROGRESS_STEPS, label=label, file=sys.stderr, hidden=not is_terminal) as bar:
        yield advance


def tell(message: str) -> None:
    """Print a message for people on standard error, where it does not mix with the results."""
    print(message, file=sys.stderr)


def result_cells(result: Result) -> list[object]:
    """Return a result's row of a table with `RESULT_HEADINGS`."""
    has_interval = result.low is not None and not result.bound_text
    interval = f"{_cell(result.low)} to {_cell(result.high)}" if has_interval else None
    value, reasons = result.bound_text or result.value, "; ".join(result.reasons)
    return [result.sample, result.analyte, value, interval, result.unit, result.quality, reasons]


def printable(text: str) -> str:
    """Return the text with `?` for each control character, so that a name from a file cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _cell(value: object) -> str:
    """Return a value as a table shows it."""
    if isinstance(value, float):
        return readable(value)
    if isinstance(value, list):
        return " ".join(map(_cell, value))
    return "-" if value is None else printable(str(value))


def _is_empty(value: object) -> bool:
    """Return whether a cell has nothing to say. A zero has."""
    return value is None or value is False or value == []


def _whole_quarters(share: float) -> int:
    """Return how many quarters a sum of shares has reached, allowing for its rounding."""
    return int(4 * share + 1e-9)
