"""Jobs that are spared whole looks: one in which nothing stirs, and those that advance in a crowd."""

import os
import subprocess
import time

import psutil
import pytest

from headway.core.model import ArmRequest
from headway.core.policy import crowding
from headway.core.sampling.job_sources import JobWatch
from headway.core.store.spool import Spool
from headway.core.watcher import job_state
from headway.core.watcher.scheduler import Watcher
from support import Terminal, python, wait_until


@pytest.fixture
def turns(engine, clock, monkeypatch):
    """`turns(n)` lets n turns of 2 s pass, and returns how many of them were whole looks."""
    monkeypatch.setattr(job_state, "BASELINE_SECONDS", 0)  # they are counted on the real clock
    watcher, whole, begin = Watcher(engine), [], JobWatch.begin
    monkeypatch.setattr(JobWatch, "begin", lambda *values, **named: (whole.append(1), begin(*values, **named)))

    def take(count, step=2):
        whole.clear()
        for _ in range(count):
            clock.advance(step)
            watcher.reload()
            while watcher.step():
                pass
        return len(whole)

    yield take
    watcher.close()


@pytest.fixture
def still_job(engine, spawn, turns):
    """Arms a program that waits for a signal, and then runs `code`."""

    def arm(code="", **terms):
        script = (
            f"import signal, time\nsignal.pthread_sigmask(0, [10])\nprint(flush=True)\nsignal.sigwait([10])\n{code}"
        )
        process = spawn(python(script), stdout=subprocess.PIPE)
        process.stdout.readline()
        engine.arm(ArmRequest(tag="job", pid=process.pid, timeout_seconds=600, **terms))
        wait_until(lambda: turns(2) == 0)
        assert engine.job("job").state == "armed"
        return process

    return arm


def evidence(engine):
    return engine.store.evidence.of_job(engine.job("job").id)


def test_it_expires_on_time_after_a_whole_look(engine, clock, still_job, turns):
    still_job()
    assert turns(int((engine.job("job").due_mono - clock().mono - 0.01) // 2)) < 20
    assert engine.job("job").state == "armed"
    assert turns(1) == 1 and engine.job("job").state == "stalled"
    assert engine.store.looks.get(engine.job("job").id).diagnosis


def test_work_after_a_long_stillness_is_measured_over_the_last_turn_alone(engine, still_job, turns, tmp_path):
    process = still_job("while time.process_time() < 0.5: pass\nopen('done', 'w')\ntime.sleep(99)")
    assert turns(100) == 0
    process.send_signal(10)
    wait_until((tmp_path / "done").exists)
    assert turns(1) == 1 and engine.store.looks.get(engine.job("job").id).cpu_percent > 15


def test_it_skips_again_soon_after_it_has_run(still_job, turns, tmp_path):
    process = still_job("open('done', 'w').write('a')\ntime.sleep(99)")
    process.send_signal(10)
    wait_until(lambda: (tmp_path / "done").exists() and psutil.Process(process.pid).status() == "sleeping")
    assert 1 <= turns(15) <= 5


def test_its_end_is_seen_at_the_next_turn(still_job, turns):
    process = still_job()
    process.kill()
    process.wait()
    assert turns(1) == 1


def test_output_that_none_of_its_processes_wrote_is_seen_at_the_next_turn(engine, home, still_job, turns):
    still_job(command=["anything"])
    for line in ("first", "second"):
        (spool := Spool(home.spool(engine.job("job").spool_name))).write(f"{line}\n".encode())
        spool.close()
        assert turns(1) == 1 and evidence(engine)[-1].text == line
        wait_until(lambda: turns(2) == 0)


def test_a_log_is_asked_between_looks_only_once_it_is_known_to_be_on_the_homes_mount(engine, turns, tmp_path):
    engine.arm(ArmRequest(tag="job", logs=[str(log := tmp_path / "log")]))
    assert turns(10) == 10
    log.touch()
    assert turns(10) <= 2
    log.write_text("a new line\n")
    assert turns(1) == 1 and evidence(engine)[-1].text == "a new line"


def test_a_wait_that_becomes_an_incident_by_time_alone_is_not_skipped(engine, spawn, turns):
    with Terminal(spawn, python("input('Go on? ')")) as terminal:
        terminal.expect("Go on?")
        wait_until(lambda: psutil.Process(terminal.process.pid).status() == "sleeping")
        engine.arm(ArmRequest(tag="job", pid=terminal.process.pid, timeout_seconds=4))
        turns(25, step=0.1)
        assert engine.job("job").open_incidents == ["needs_input"]


def test_anothers_write_while_it_lay_still_is_not_its_own(engine, clock, still_job, turns, tmp_path):
    clock.wall = time.time()
    process = still_job("log = open('shared', 'a')\nopen('done', 'w')\ntime.sleep(99)")
    (tmp_path / "shared").write_text("another's line\n")
    os.utime(tmp_path / "shared", (0, clock.wall + 4))
    assert turns(10) == 0
    process.send_signal(10)
    wait_until((tmp_path / "done").exists)
    assert turns(1) == 1 and "shared" not in str(evidence(engine))


def test_a_job_that_sits_out_turns_is_looked_at_as_soon_as_it_has_ended(engine, spawn, turns, tmp_path, monkeypatch):
    monkeypatch.setattr(crowding, "turns_to_sit_out", lambda _: 99)
    process = spawn(["sleep", "99"])
    engine.arm(ArmRequest(pid=process.pid, logs=[str(log := tmp_path / "log")]))
    for number in range(3):
        log.write_text("".join(f"copied {7 * one} files\n" for one in range(number + 1)))
        assert turns(1) == 1
    assert turns(2) == 0
    process.kill()
    process.wait()
    assert turns(1) == 1


@pytest.mark.parametrize(
    ("count", "terms", "looks"),
    [(49, {}, 6), (50, {}, 3), (100, {}, 2), (100, {"timeout_seconds": 60}, 6), (100, {"fail_on": ["FATAL"]}, 6)],
)
def test_in_a_crowd_jobs_that_advance_sit_out_turns_until_they_stop(engine, turns, tmp_path, count, terms, looks):
    (log := tmp_path / "log").touch()
    for _ in range(count):
        engine.arm(ArmRequest(logs=[str(log)], **terms))

    def turn(number):
        with log.open("a") as file:
            print(f"copied {number * 7} files", file=file)
        return turns(1)

    taken = [turn(number) for number in range(9)]
    assert taken[:3] == [count] * 3 and sum(taken[3:]) == looks * count
    turns(3)
    assert turn(99) == count
