"""Results as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from itertools import batched
from typing import Any

import msgspec

from titerwatch.core.text.spreadsheet_text import defused
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.stores.results import Selection, select_ids
from titerwatch.daemon.times import SECOND, rfc3339

COLUMNS = (
    *("id", "acquired", "monitor", "batch", "phase", "sample", "role", "analyte", "value", "low", "high", "unit"),
    *("label", "quality", "reasons", "t2", "q", "late", "source", "file", "model", "smoothed", "cv"),
)
BLOCK_ROWS = 2000


def stored_csv(journal: JournalReader, selections: Sequence[Selection], zone: tzinfo | None = None) -> Iterator[str]:
    """Yield the selected results as CSV: the header, then blocks of rows.

    Each process variable has a column. With a zone, a last one has each time in it, spelt so that a spreadsheet takes
    it for a date. Each block is read by itself, so that a reader who pauses does not keep the journal's log from being
    emptied.
    """
    variables = sorted({name for selection in selections for name in journal.results.variable_names(selection)})
    fields = (*COLUMNS, "variables") if variables else COLUMNS
    header = [*COLUMNS, *(f"variable_{name}" for name in variables)]
    yield _text([[*header, f"acquired ({zone})"] if zone else header])
    for ids in (
        ids for selection in selections for ids in batched(journal.results.ids(selection), BLOCK_ROWS, strict=False)
    ):
        if not (block := list(journal.results.rows(fields, select_ids(ids)))):
            continue  # retention has removed them meanwhile
        columns: dict[str, Sequence[Any]] = dict(zip(fields, zip(*block, strict=True), strict=True))
        if variables:
            known = [msgspec.json.decode(text or "{}") for text in columns.pop("variables")]
            columns |= {f"variable_{name}": [values.get(name) for values in known] for name in variables}
        if zone:
            local = (datetime.fromtimestamp(time // SECOND, zone) for time in columns["acquired"])
            columns["local"] = [time.isoformat(" ")[:19] for time in local]
        for name, convert in ("acquired", rfc3339), ("reasons", msgspec.json.decode), ("late", bool):
            columns[name] = list(map(convert, columns[name]))
        yield _block(columns)


def records_csv(records: Iterator[dict[str, Any]], names: Sequence[str]) -> Iterator[str]:
    """Yield these keys of `--json` records as CSV: the header, then blocks of rows."""
    yield _text([names])
    for block in batched(records, BLOCK_ROWS, strict=False):
        for record in block:
            if "probabilities" in record:  # a class's value is its probability
                record["value"] = record["probabilities"].get(record["label"])
        yield _block({name: [record.get(name) for record in block] for name in names})


def _block(columns: dict[str, Sequence[Any]]) -> str:
    """Return columns as rows of CSV. A bad value is left out, so that no spreadsheet takes it for a reading."""
    columns["reasons"] = list(map("; ".join, columns["reasons"]))
    for name in ("value", "low", "high"):
        pairs = zip(columns[name], columns["quality"], strict=True)
        columns[name] = [None if quality == "bad" else value for value, quality in pairs]
    return _text(zip(*map(_defused, columns.values()), strict=True))


def _defused(cells: Sequence[Any]) -> Sequence[Any]:
    """Return a column with no text that a spreadsheet would run. Most texts repeat, so each is looked at once."""
    if str not in map(type, cells):
        return cells
    risky = {text: safe for text in set(cells) if text and (safe := defused(text)) != text}
    return [risky.get(cell, cell) for cell in cells] if risky else cells


def _text(rows: Iterable[Sequence[object]]) -> str:
    """Return rows as CSV."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
