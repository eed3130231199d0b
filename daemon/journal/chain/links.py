"""The hash chain. Each commit's link covers the rows that it added, and the link before."""

import hashlib
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import chain, pairwise
from typing import NamedTuple

import msgspec

from titerwatch.daemon.journal.chain.coverage import COVERED, LASTING, rows_to_hash

# The measurements whose raw data retention has left, given how far it has got.
HAS_RAW_DATA = "(measurements.id > ? OR measurements.id IN (SELECT measurement FROM kept))"


class Link(NamedTuple):
    """One commit's link. The default is what an empty journal starts from."""

    reach: Sequence[int] = (0,) * len(COVERED)  # the last row of each table
    hash: bytes = b""
    id: int = 0

    def last(self, table: str) -> int:
        """Return the id of the table's last row that this link, or an earlier one, covers."""
        return self.reach[list(COVERED).index(table)]


class Commit(NamedTuple):
    """One transaction, as its link and the link before."""

    before: Link
    link: Link

    def added(self, table: str) -> range:
        """Return the ids of the rows that it added to a table."""
        return range(self.before.last(table) + 1, self.link.last(table) + 1)


class Cut(NamedTuple):
    """How far retention has got."""

    raw: int = 0  # the last measurement whose raw data are gone
    link: int = 0  # the link that the chain now starts from
    lasting: Sequence[str] = ("",) * len(LASTING)  # for each table that stays whole, a hash of its rows up to there


def last_cut(db: sqlite3.Connection) -> Cut:
    """Return how far retention has got."""
    row = db.execute("SELECT raw, link, lasting FROM cuts ORDER BY id DESC LIMIT 1").fetchone()
    if row is None:
        return Cut()
    raw, link, lasting = row
    return Cut(raw, link, _padded(msgspec.json.decode(lasting), LASTING, ""))


def _links(db: sqlite3.Connection, clause: str, *values: int) -> Iterator[Link]:
    """Yield the links that the SQL clause selects."""
    for reach, digest, number in db.execute(f"SELECT reach, hash, id FROM audit {clause}", values):
        yield Link(_padded(msgspec.json.decode(reach), COVERED, 0), digest, number)


def last_link(db: sqlite3.Connection) -> Link:
    """Return the head of the chain."""
    return next(_links(db, "ORDER BY id DESC LIMIT 1"), Link())


def base_link(db: sqlite3.Connection, cut: Cut) -> Link:
    """Return the link that the chain starts from."""
    return next(_links(db, "WHERE id = ?", cut.link), Link())


def links_after(db: sqlite3.Connection, base: Link, count: int = -1) -> Iterator[Link]:
    """Yield the links that follow this one: all, or the first `count`."""
    return _links(db, "WHERE id > ? ORDER BY id LIMIT ?", base.id, count)


def commit_of(db: sqlite3.Connection, table: str, row: int) -> Commit | None:
    """Return the commit that added this row, or None if retention has removed its link."""

    def link_up_to(number: int) -> Link:
        """Return the link with this id, or else the last before it."""
        return next(_links(db, "WHERE id <= ? ORDER BY id DESC LIMIT 1", number), Link())

    base = base_link(db, last_cut(db))
    if row <= base.last(table):
        return None
    number = bisect_left(range(last_link(db).id), row, lo=base.id, key=lambda number: link_up_to(number).last(table))
    return Commit(link_up_to(number - 1), link_up_to(number))


def broken(db: sqlite3.Connection, links: Iterable[Link]) -> Iterator[str]:
    """Yield a line for each link, after the first, whose hash is not that of its rows."""
    for before, link in pairwise(links):
        if _hash(db, before, link.reach) != link.hash:
            reaches = zip(COVERED, before.reach, link.reach, strict=True)
            spans = " or ".join(f"{table} {start + 1} to {end}" for table, start, end in reaches if end > start)
            yield f"link {link.id} is broken: it, or a row of {spans}, was changed or removed"


def folded(db: sqlite3.Connection, digests: Sequence[str], before: Link, link: Link) -> list[str]:
    """Return each lasting table's hash, carried on to this link. It goes row by row, so it needs no link between."""
    carried = []
    for table, digest in zip(LASTING, digests, strict=True):
        for row in rows_to_hash(db, table, before.last(table), link.last(table)):
            digest = hashlib.sha256(msgspec.msgpack.encode([digest, row])).hexdigest()
        carried.append(digest)
    return carried


def measurement_hash(db: sqlite3.Connection, measurement: int) -> bytes:
    """Return a hash of one measurement's row."""
    rows = list(rows_to_hash(db, "measurements", measurement - 1, measurement))
    return hashlib.sha256(msgspec.msgpack.encode(rows)).digest()


def seal(db: sqlite3.Connection, added: dict[str, int]) -> None:
    """Add a link over the rows of this transaction. `added` has the last new row of each table that has any."""
    before = last_link(db)
    reach = [added.get(table, last) for table, last in zip(COVERED, before.reach, strict=True)]
    db.execute("INSERT INTO audit VALUES (NULL, ?, ?)", [msgspec.json.encode(reach).decode(), _hash(db, before, reach)])


def breaks(db: sqlite3.Connection) -> Iterator[str]:
    """Yield a line for each place where the journal is not as it was written."""
    cut = last_cut(db)
    base, last = base_link(db, cut), last_link(db)
    for table, computed, noted in zip(LASTING, folded(db, Cut().lasting, Link(), base), cut.lasting, strict=True):
        if computed != noted:
            yield f"a row of {table} 1 to {base.last(table)} was changed or removed"
    yield from broken(db, chain([base], links_after(db, base)))
    for table in COVERED:
        first = 0 if table in (*LASTING, "measurements") else base.last(table)
        if db.execute(f"SELECT 1 FROM {table} WHERE rowid > ? OR rowid <= ?", [last.last(table), first]).fetchone():
            yield f"{table} has rows that no link covers"
    for number, digest in db.execute("SELECT measurement, hash FROM kept"):
        if measurement_hash(db, number) != digest:
            yield f"measurement {number}, which retention has kept, was changed or removed"
    for digest, content in db.execute("SELECT sha256, content FROM arrays"):
        if hashlib.sha256(content).digest() != digest:
            yield f"the raw data {digest.hex()[:12]} were changed"
    lacking = "axis NOT NULL AND NOT (raw IN (SELECT sha256 FROM arrays) AND axis IN (SELECT sha256 FROM arrays))"
    for (number,) in db.execute(f"SELECT id FROM measurements WHERE {HAS_RAW_DATA} AND {lacking}", [cut.raw]):
        yield f"the raw data of measurement {number} are gone"


def _hash(db: sqlite3.Connection, before: Link, reach: Sequence[int]) -> bytes:
    """Return the hash of the link that follows `before`, and covers each table's rows up to `reach`."""
    digest = hashlib.sha256(before.hash)
    for table, first, last in zip(COVERED, before.reach, reach, strict=True):
        if last != first:
            digest.update(msgspec.msgpack.encode([table, last, list(rows_to_hash(db, table, first, last))]))
    return digest.digest()


def _padded[T](stored: list[T], tables: Sized, filler: T) -> list[T]:
    """Return one entry for each table. An earlier format stored none for the tables that it did not have."""
    return stored + [filler] * (len(tables) - len(stored))
