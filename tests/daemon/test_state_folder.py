"""Where the state folder may be, and who may read it. Windows itself cannot be run, so its ways are imitated."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest

from support.in_process import output, refusal
from titerwatch.core import files
from titerwatch.daemon import service
from titerwatch.daemon.config.file import ConfigError
from titerwatch.daemon.journal.read_only import reading, sqlite_uri
from titerwatch.daemon.state import share_mistake

OWNER, COLLEAGUE, GROUP = 61001, 61002, 61000
AS_COLLEAGUE = f"""
import os, sys
from typer.testing import CliRunner
from titerwatch.cli.main import app

def run_all(config, backup):
    for words in ["status"], ["results", "--json"], ["alarms"], ["audit"], ["verify"], ["backup", backup]:
        done = CliRunner().invoke(app, [words[0], config, *words[1:]], catch_exceptions=False)
        yield f"{{words[0]}} ended with {{done.exit_code}}: {{done.output}}"

list(run_all(sys.argv[2], "warm"))  # on a copy, to import what the other account may not be able to reach
os.setgroups([{GROUP}]); os.setgid({COLLEAGUE}); os.setuid({COLLEAGUE})
print(*run_all(sys.argv[1], "backup"), sep="\\n")
"""


def mounted(monkeypatch, **kinds):
    mounts = [SimpleNamespace(mountpoint=point, fstype=kind) for kind, point in kinds.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_state_folder_on_an_imitated_share_is_refused_untouched(line, monkeypatch, kind):
    (share := line.folder / "share").mkdir()
    (line.folder / "link").symlink_to(share)
    line.configure(state="link/state")
    mounted(monkeypatch, ext4="/", autofs=str(share), **{kind: str(share)})
    for command in ["check"], ["batch", "B1"]:
        assert "is on a network share" in refusal(command[0], line.config, *command[1:])
    with pytest.raises(ConfigError, match=r"state: .* is on a network share"):
        service.run(line.config, threading.Event())
    assert not any(share.iterdir())
    assert share_mistake(line.folder / "share-not" / "state") is None
    mounted(monkeypatch, xfs=str(share / "state"), **{kind: str(share)})
    output("batch", line.config, "B1")


@pytest.mark.parametrize(
    ("path", "is_share"),
    [(r"\\nas\pat\state", True), (r"\\?\UNC\nas\pat\state", True), (r"D:\state", False), (r"\\?\D:\state", False)],
)
def test_a_windows_share_is_known_by_its_name(path, is_share, monkeypatch):
    mounted(monkeypatch, NTFS="D:\\")
    assert bool(share_mistake(SimpleNamespace(resolve=lambda: PureWindowsPath(path)))) == is_share


def test_any_path_becomes_a_uri_that_sqlite_takes(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\nas\a b\journal.sqlite")) == "file:////nas/a%20b/journal.sqlite"
    assert sqlite_uri(PureWindowsPath(r"D:\100%\journal.sqlite")) == "file:///D:/100%25/journal.sqlite"
    (path := tmp_path / "µ 1%?#.sqlite").touch()
    with reading(Path(f"/{path}")) as connection:  # two slashes, as a share's name starts
        assert connection.execute("PRAGMA database_list").fetchone()[2].endswith(path.name)


def test_a_file_that_is_open_elsewhere_is_replaced_once_it_is_free(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError()] * 3

    def replace_as_on_windows(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    with pytest.raises(PermissionError):
        files.write_whole(tmp_path / "a", b"first")
    monkeypatch.setattr(files, "IN_USE_SECONDS", 60)
    files.write_whole(tmp_path / "a", b"second")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"second"]


def test_a_child_reads_nothing_from_standard_input_and_still_ends_with_its_parent():
    script = """import os, threading
from titerwatch.drivers.transport.parent import follow_parent
print(follow_parent(), os.read(0, 1), flush=True)
threading.Event().wait()"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"setup\n")
        child.stdin.flush()
        assert child.stdout.readline() == b"b'setup\\n' b''\n"
        assert child.poll() is None
    assert child.returncode == 0


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two other accounts")
@pytest.mark.parametrize(("end", "folder_mode"), [("kill", 0o750), ("stop", 0o770)])
def test_the_daemons_group_reads_the_journal_while_it_is_stopped(line, end, folder_mode):
    umask = os.umask(0o027)  # the systemd unit's
    try:
        line.start().play(5, 6)
    finally:
        os.umask(umask)
    getattr(line, end)()
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other accounts
        Path(name).chmod(0o777)
        site = shutil.copytree(line.folder, Path(name, "site"))
        for path in site, *site.rglob("*"):
            os.chown(path, OWNER, GROUP)
        site.chmod(0o750)
        (site / "state").chmod(folder_mode)
        before = set(site.rglob("*"))
        command = [sys.executable, "-c", AS_COLLEAGUE, site / "config.yaml", line.config]
        done = subprocess.run(command, cwd=name, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "is intact, with 2 results" in done.stdout
        assert all(f"{name} ended with 0" in done.stdout for name in ("results", "alarms", "audit", "backup"))
        assert set(site.rglob("*")) == before  # files of another account would keep the daemon from starting
