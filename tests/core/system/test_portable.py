"""What psutil gives, with its answers changed to those of macOS."""

import os
import shutil
from types import SimpleNamespace

import psutil
import pytest

from headway.core.system import identity
from headway.core.system.portable import Portable


def test_a_clock_correction_changes_no_identity(monkeypatch):
    monkeypatch.setattr(identity, "LINUX", False)
    before, create_time = (identity.start_time(os.getpid()), identity.boot_id.__wrapped__()), psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + 2)
    assert (identity.start_time(os.getpid()), identity.boot_id.__wrapped__()) == before


def test_group_session_and_parent_are_known(spawn, monkeypatch):
    monkeypatch.setattr(identity, "LINUX", False)
    pid = spawn(["sleep", "99"]).pid
    stat = Portable().stat(pid)
    assert (stat.group, stat.session, stat.blind) == (pid, pid, None)
    assert identity.parent_and_command(pid)[0] == os.getpid()


def test_cpu_time_that_is_denied_is_blind(monkeypatch):
    def deny(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil._psplatform.Process, "cpu_times", deny)
    assert "CPU time cannot be read" in Portable().stat(os.getpid()).blind


@pytest.mark.skipif(not shutil.which("lsof"), reason="needs lsof")
@pytest.mark.parametrize("mode,writer", [("r", False), ("a", True)])
def test_a_reader_is_no_writer(tmp_path, monkeypatch, mode, writer):
    open_files, path, system = psutil.Process.open_files, tmp_path / "item", Portable()
    monkeypatch.setattr(psutil.Process, "open_files", lambda p: [SimpleNamespace(path=f.path) for f in open_files(p)])
    path.touch()
    monkeypatch.setattr(system, "pids", lambda: [os.getpid()])
    with open(path, mode):
        assert system.writer_of(str(path)) == (os.getpid() if writer else None)
