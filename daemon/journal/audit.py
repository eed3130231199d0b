"""The hash chain. Each commit's link covers the rows that it added, and the link before."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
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
    "cuts": "*",
}
LASTING = "alarm_events", "changes", "lab", "checks"  # retention leaves these whole
_SETTLED = {"gathered": "leader NOT NULL"}  # a row that waits is replaced by a new one


class Link(NamedTuple):
    reach: Sequence[int] = (0,) * len(COVERED)  # the last row of each table
    hash: bytes = b""
    id: int = 0

    def last(self, table: str) -> int:
        return self.reach[list(COVERED).index(table)]


class Cut(NamedTuple):
    raw: int = 0
    link: int = 0
    lasting: Sequence[str] = ("",) * len(LASTING)


def last_cut(db: sqlite3.Connection) -> Cut:
    row = db.execute("SELECT raw, link, lasting FROM cuts ORDER BY id DESC LIMIT 1").fetchone()
    return Cut(row[0], row[1], msgspec.json.decode(row[2])) if row else Cut()


def _links(db: sqlite3.Connection, clause: str, *values: int) -> Iterator[Link]:
    rows = db.execute(f"SELECT reach, hash, id FROM audit {clause}", values)
    return (Link(msgspec.json.decode(reach), digest, number) for reach, digest, number in rows)


def last_link(db: sqlite3.Connection) -> Link:
    return next(_links(db, "ORDER BY id DESC LIMIT 1"), Link())


def base_link(db: sqlite3.Connection, cut: Cut) -> Link:
    """What the chain starts from."""
    return next(_links(db, "WHERE id = ?", cut.link), Link())


def links_after(db: sqlite3.Connection, base: Link, count: int = -1) -> Iterator[Link]:
    return _links(db, "WHERE id > ? ORDER BY id LIMIT ?", base.id, count)


def broken(db: sqlite3.Connection, links: Iterable[Link]) -> Iterator[str]:
    """Check each link but the first."""
    for before, link in pairwise(links):
        if _hash(db, before, link.reach) != link.hash:
            reaches = zip(COVERED, before.reach, link.reach, strict=True)
            spans = " or ".join(f"{table} {a + 1} to {b}" for table, a, b in reaches if b > a)
            yield f"link {link.id} is broken: it, or a row of {spans}, was changed or removed"


def folded(db: sqlite3.Connection, digests: Sequence[str], before: Link, link: Link) -> list[str]:
    """Carry the hash of each lasting table on to this link. Row by row, so that it needs no link between."""
    carried = []
    for table, digest in zip(LASTING, digests, strict=True):
        for row in _rows(db, table, before.last(table), link.last(table)):
            digest = hashlib.sha256(msgspec.msgpack.encode([digest, row])).hexdigest()
        carried.append(digest)
    return carried


def seal(db: sqlite3.Connection, added: dict[str, int]) -> None:
    """`added` has the last new row of each table that has any."""
    before = last_link(db)
    reach = [added.get(table, last) for table, last in zip(COVERED, before.reach, strict=True)]
    db.execute("INSERT INTO audit VALUES (NULL, ?, ?)", [msgspec.json.encode(reach).decode(), _hash(db, before, reach)])


def breaks(db: sqlite3.Connection) -> Iterator[str]:
    """Yield a line for each place where the journal is not as it was written."""
    base, last = base_link(db, cut := last_cut(db)), last_link(db)
    for table, found, noted in zip(LASTING, folded(db, Cut().lasting, Link(), base), cut.lasting, strict=True):
        if found != noted:
            yield f"a row of {table} 1 to {base.last(table)} was changed or removed"
    yield from broken(db, chain([base], links_after(db, base)))
    for table in COVERED:
        first = 0 if table in (*LASTING, "measurements") else base.last(table)
        if db.execute(f"SELECT 1 FROM {table} WHERE rowid > ? OR rowid <= ?", [last.last(table), first]).fetchone():
            yield f"{table} has rows that no link covers"
    for digest, content in db.execute("SELECT sha256, content FROM arrays"):
        if hashlib.sha256(content).digest() != digest:
            yield f"the raw data {digest.hex()[:12]} were changed"
    lacking = "axis NOT NULL AND NOT (raw IN (SELECT sha256 FROM arrays) AND axis IN (SELECT sha256 FROM arrays))"
    for (number,) in db.execute(f"SELECT id FROM measurements WHERE id > ? AND {lacking}", [cut.raw]):
        yield f"the raw data of measurement {number} are gone"


def _hash(db: sqlite3.Connection, before: Link, reach: Sequence[int]) -> bytes:
    digest = hashlib.sha256(before.hash)
    for table, first, last in zip(COVERED, before.reach, reach, strict=True):
        if last != first:
            digest.update(msgspec.msgpack.encode([table, last, _rows(db, table, first, last).fetchall()]))
    return digest.digest()


def _rows(db: sqlite3.Connection, table: str, after: int, last: int) -> sqlite3.Cursor:
    own = f"rowid > ? AND rowid <= ? AND {_SETTLED.get(table, 1)}"
    return db.execute(f"SELECT {COVERED[table]} FROM {table} WHERE {own} ORDER BY rowid", [after, last])
