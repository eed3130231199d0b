"""The hash chain. Each commit's link covers the rows that it added, and the link before."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

_RESULT = "id, measurement, monitor, model, sample, analyte, unit, value, low, high, quality, reasons, sound, t2, q, "
COVERED = {
    "measurements": "*",
    "results": f"{_RESULT}calibrated, instruments, role, label, time, late",
    "fields": "*",
    "shadows": "*",
    "alarm_events": "*",
    "changes": "*",
    "lab": "*",
    "checks": "*",
    "gathered": "*",
}
_SETTLED = {"gathered": "leader NOT NULL"}  # a row that waits is replaced by a new one


class Link(NamedTuple):
    reach: Sequence[int] = (0,) * len(COVERED)  # the last row of each table
    hash: bytes = b""


def last_link(db: sqlite3.Connection) -> Link:
    row = db.execute("SELECT reach, hash FROM audit ORDER BY id DESC LIMIT 1").fetchone()
    return Link(msgspec.json.decode(row[0]), row[1]) if row else Link()


def seal(db: sqlite3.Connection, added: dict[str, int]) -> None:
    """`added` has the last new row of each table that has any."""
    before = last_link(db)
    reach = [added.get(table, last) for table, last in zip(COVERED, before.reach, strict=True)]
    db.execute("INSERT INTO audit VALUES (NULL, ?, ?)", [msgspec.json.encode(reach).decode(), _hash(db, before, reach)])


def breaks(db: sqlite3.Connection) -> Iterator[str]:
    """Yield a line for each place where the journal is not as it was written."""
    before = Link()
    for number, reach, stored in db.execute("SELECT id, reach, hash FROM audit ORDER BY id"):
        link = Link(msgspec.json.decode(reach), stored)
        if _hash(db, before, link.reach) != link.hash:
            spans = (
                f"{table} {a + 1} to {b}"
                for table, a, b in zip(COVERED, before.reach, link.reach, strict=True)
                if b > a
            )
            yield f"link {number} is broken: it, or a row of {' or '.join(spans)}, was changed or removed"
        before = link
    for table, last in zip(COVERED, before.reach, strict=True):
        if db.execute(f"SELECT 1 FROM {table} WHERE rowid > ? OR rowid < 1", [last]).fetchone():
            yield f"{table} has rows that no link covers"
    for digest, content in db.execute("SELECT sha256, content FROM arrays"):
        if hashlib.sha256(content).digest() != digest:
            yield f"the raw data {digest.hex()[:12]} were changed"
    lacking = "axis NOT NULL AND NOT (raw IN (SELECT sha256 FROM arrays) AND axis IN (SELECT sha256 FROM arrays))"
    for (number,) in db.execute(f"SELECT id FROM measurements WHERE {lacking}"):
        yield f"the raw data of measurement {number} are gone"


def _hash(db: sqlite3.Connection, before: Link, reach: Sequence[int]) -> bytes:
    digest = hashlib.sha256(before.hash)
    for (table, columns), first, last in zip(COVERED.items(), before.reach, reach, strict=True):
        if last != first:
            own = f"rowid > ? AND rowid <= ? AND {_SETTLED.get(table, 1)}"
            rows = db.execute(f"SELECT {columns} FROM {table} WHERE {own} ORDER BY rowid", [first, last])
            digest.update(msgspec.msgpack.encode([table, last, rows.fetchall()]))
    return digest.digest()
