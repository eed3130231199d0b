"""A download of results, through the real server."""

import sqlite3
from contextlib import closing

import msgspec
import urllib3

from titerwatch.daemon.config.access import Web
from titerwatch.daemon.journal.csv_export import BLOCK_ROWS
from titerwatch.daemon.journal.records import Marks
from titerwatch.daemon.state import JOURNAL_FILE
from titerwatch.daemon.web.server import serving


def test_a_paused_download_lets_the_journals_log_be_emptied_and_then_goes_on(desk):
    line, count = desk(), 4 * BLOCK_ROWS
    [first] = line.play(10)
    wordy = msgspec.structs.replace(first, sample="s" * 3000)  # so that the sockets' buffers cannot hold the file
    with line.journal.transaction():
        for _ in range(count):
            line.journal.results.add(first.measurement, "line", first.model, wordy, Marks(first.time, False, "", ""))
    config = line.config.model_copy(update={"web": Web(port=0)})
    with serving(config, None, {}) as address, urllib3.PoolManager() as pool:
        download = pool.request("GET", f"{address}/api/export", preload_content=False)
        start = download.read(10_000)
        line.play(11)
        with closing(sqlite3.connect(config.state / JOURNAL_FILE)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            assert (config.state / f"{JOURNAL_FILE}-wal").stat().st_size == 0
        assert (start + download.read()).count(b"\n") == count + 2  # with the header and the first result
