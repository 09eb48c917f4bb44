"""Hosts that share the default home each have a store, and keep it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from headway.core.config import hosts
from headway.core.config.home import locate
from headway.core.launcher.lock import claim
from headway.core.model import ArmRequest
from headway.core.policy.decision import Decision
from headway.core.wiring import open_engine
from support import HEADWAY, wait_until

pytestmark = pytest.mark.slow

FIRST = ("boot1", "machine1", "node1")


@pytest.fixture
def folder_of(monkeypatch):
    """The folder, within the default home, of a host with that boot, machine id and name."""
    monkeypatch.delenv("HEADWAY_HOME")

    def folder_of(*host):
        monkeypatch.setattr(hosts, "_this_host", lambda: host)
        return os.path.relpath(locate().path, os.path.expanduser("~/.local/state/headway"))

    return folder_of


@pytest.mark.parametrize(
    ("host", "on_network", "watched", "folder"),
    [
        (("boot2", "machine1", "node1"), True, False, "."),  # a reboot
        (("boot1", "machine2", "container"), True, True, "."),
        (("boot2", "machine1", "renamed"), False, False, "."),
        (("boot2", "machine2", "node1"), True, False, "."),  # a new id at each boot
        (("boot2", "machine2", "node2"), False, False, "hosts/node2-machine2"),
        (("boot2", "machine1", "node2"), True, False, "hosts/node2-machine1"),  # one image on all nodes
        (("boot2", "machine1", "node2"), False, True, "hosts/node2-machine1"),
    ],
)
def test_which_host_is_the_same(folder_of, monkeypatch, host, on_network, watched, folder):
    monkeypatch.setattr(hosts, "_is_on_network", lambda _: on_network)
    assert folder_of(*FIRST) == "."
    lock = claim(locate()) if watched else None
    assert (folder_of(*host), folder_of(*host), folder_of(*FIRST)) == (folder, folder, ".")
    assert folder_of("boot3", *host[1:]) == folder
    if lock:
        os.close(lock)


@pytest.mark.parametrize(("boot", "folder"), [(None, "."), ("another host's", "hosts/node1-machine1")])
def test_a_store_from_before_stays_with_the_host_that_is_using_it(folder_of, boot, folder):
    home = locate(os.path.expanduser("~/.local/state/headway"))
    engine = open_engine(home, "test", starts_watcher=False)
    job = engine.arm(ArmRequest(tag="job")).job
    changes = {"boot": boot, "clock_boot": boot} if boot else {}
    engine._apply(job.id, [lambda job, _: Decision(job=job.replace(**changes))])
    engine.close()
    lock = claim(home, "4026531836")
    assert folder_of(*FIRST) == folder
    os.close(lock)


@pytest.mark.skipif(not Path("/etc/machine-id").exists(), reason="this machine has no id to replace")
def test_a_second_host_neither_sees_nor_ends_the_firsts_jobs_and_shares_its_settings(
    unshared, headway, monkeypatch, inbox, spawn, tmp_path
):
    monkeypatch.delenv("HEADWAY_HOME")
    told = inbox(locate().settings_folder)
    headway.ok("arm", "--tag=first", "--pid", spawn(["sleep", "99"]).pid)
    (tmp_path / "id").write_text("0123456789abcdef0123456789abcdef\n")
    script = f"""set -e; hostname second; mount --bind id /etc/machine-id; mount --bind id /proc/sys/kernel/random/boot_id
        {HEADWAY} arm --tag=second --timeout-seconds=0.2 >/dev/null; {HEADWAY} list --json"""
    listed = subprocess.run(unshared("-mu", script), cwd=tmp_path, check=True, capture_output=True).stdout
    assert [job["tag"] for job in json.loads(listed)] == wait_until(told) == ["second"]
    assert [(job["tag"], job["state"]) for job in headway.json("list", "--all")] == [("first", "armed")]
