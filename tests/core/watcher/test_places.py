"""What one job's starter has for mounts, settings or a user changes nothing for other jobs."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from headway.core.agents.switch import follow_preference, set_watching
from headway.core.config.home import locate, make_private_folder, open_private
from headway.core.config.place import responsible
from headway.core.engine.agents import watching_agents
from headway.core.launcher.lock import running_watchers
from headway.core.notify.channels import Channel, config_author, send
from headway.core.notify.message import trial_notice
from headway.core.wiring import open_engine
from support import HEADWAY, wait_until

pytestmark = pytest.mark.slow

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


def end_watchers(home):
    for state in running_watchers(home).values():
        os.kill(state.pid, signal.SIGKILL)
    wait_until(lambda: not running_watchers(home))


def texts(store, tag):
    return [record.text for record in store.evidence.of_job(store.jobs.by_tag(tag).id)]


def test_each_job_is_read_through_its_own_mounts(unshared, headway, store, tmp_path):
    (tmp_path / "work").mkdir()
    script = f"mount -t tmpfs none work; {HEADWAY} arm --tag=inside --log=work/log; echo private row >work/log"
    subprocess.run(unshared("-m", script), cwd=tmp_path, check=True)
    headway.ok("arm", "--tag=outside", "--log=work/log")
    (tmp_path / "work/log").write_text("public row\n")
    wait_until(lambda: texts(store, "inside") and texts(store, "outside"))
    assert "private row" in texts(store, "inside")[0] and "public row" in texts(store, "outside")[0]


def test_a_job_whose_place_has_no_watcher_is_served_by_another_as_blind(unshared, headway, home, store, spawn):
    spawn(unshared("-mn", f"sleep 99 & {HEADWAY} arm --tag=job --log=log --pid=$!; touch armed; wait"))
    wait_until((headway.folder / "armed").exists)
    end_watchers(home)
    headway.ok("list")
    blind = wait_until(lambda: dict(store.looks.get(store.jobs.by_tag("job").id).blind))
    assert "other mounts" in blind["logs"] and "network namespace" in blind["network"]


def test_the_watcher_most_like_a_place_stands_in():
    running = ["1", "1-other-n-c-r", "1-f-n-c-other", "2-f-n-c-r"]
    assert [responsible(place, running) for place in ("1-f-n-c-r:/x", "1", "2")] == ["1-f-n-c-other", "1", "2-f-n-c-r"]


@pytest.mark.parametrize("own_watcher", [True, False])
def test_each_job_is_told_of_by_its_own_settings(own_watcher, headway, monkeypatch, inbox, tmp_path):
    monkeypatch.delenv("HEADWAY_HOME")
    home, isolated = locate(), os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "isolated")}
    usual, apart = inbox(home.settings_folder), inbox(tmp_path / "isolated/headway")
    headway.ok("arm", "--tag=apart", "--timeout-seconds=1", env=isolated)
    if not own_watcher:
        end_watchers(home)
    headway.ok("arm", "--tag=usual", "--timeout-seconds=1")
    wait_until(lambda: usual() and apart())
    assert (usual(), apart()) == (["usual"], ["apart"])


def test_other_settings_do_not_switch_agents_off(engine, home, tmp_path):
    set_watching(engine, True)
    other = open_engine(home.replace(settings_folder=str(tmp_path)), "test", starts_watcher=False)
    assert follow_preference(other)
    other.close()
    os.unlink(home.preferences)
    assert not follow_preference(engine) and not watching_agents(engine.store)


def test_only_one_watcher_stays_for_agents(unshared, headway, home):
    headway.ok("agents", "enable")
    first = headway.json("status")["watcher_pid"]
    subprocess.run(unshared("-m", f"{HEADWAY} list"), check=True)
    wait_until(lambda: [state.pid for state in running_watchers(home).values()] == [first])


@pytest.fixture
def users_folder():
    folder = Path(tempfile.mkdtemp())
    os.chown(folder, NOBODY, NOBODY)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@as_root
def test_root_leaves_nothing_of_its_own_in_a_users_home(headway, users_folder, monkeypatch):
    monkeypatch.delenv("HEADWAY_HOME")
    monkeypatch.setenv("HOME", str(users_folder))
    headway.ok("agents", "enable")
    headway.ok("arm")
    make_private_folder(locate().spools)
    made = list(users_folder.rglob("*"))
    assert {"headway.db-wal", "watcher.log", "preferences.toml", "spool"} <= {path.name for path in made}
    assert [path for path in made if path.stat().st_uid != NOBODY] == []


@as_root
def test_root_gives_away_no_file_that_a_link_leads_to(users_folder, tmp_path):
    (tmp_path / "roots").touch()
    (users_folder / "log").symlink_to(tmp_path / "roots")
    with pytest.raises(OSError, match="symbolic links"):
        open_private(str(users_folder / "log"), os.O_WRONLY | os.O_CREAT)
    assert (tmp_path / "roots").stat().st_uid == 0


@as_root
def test_root_runs_a_users_notify_command_as_that_user(users_folder):
    home = locate(users_folder)
    os.close(open_private(home.config, os.O_WRONLY | os.O_CREAT))
    channel = Channel(kind="command", key="command", name="command", target=["touch", str(users_folder / "told")])
    assert send(channel, trial_notice(0), author=config_author(home)) is None
    assert (users_folder / "told").stat().st_uid == NOBODY
