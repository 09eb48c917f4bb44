import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import psutil
import pytest

from headway.core.api import HeadwayError, Refusal, UsageError, arm, watch
from headway.core.watcher.launch import claim
from support import MARK, wait_until


@pytest.fixture(autouse=True)
def no_watcher(engine, home):
    """Holding its lock keeps a watcher from starting; these tests need none."""
    lock = claim(home)
    yield
    os.close(lock)


@pytest.fixture
def program(spawn):
    def start(code):
        source = "import os, signal, sys, time\nfrom headway.core.api import arm, watch\n" + textwrap.dedent(code)
        return spawn([sys.executable, "-W", "error", "-c", source], stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    return start


def finish(process):
    output, errors = process.communicate(timeout=30)
    assert (process.returncode, errors) == (0, b"")
    return output


def evidence(engine, tag):
    return [(record.verdict, record.text) for record in engine.store.evidence.of_job(engine.job(tag).id)]


def scribes():
    processes = psutil.process_iter(["cmdline"])
    found = [process for process in processes if "headway.core.scribe" in (process.info["cmdline"] or ())]
    return [each for each in found if (each.as_dict(["environ"])["environ"] or {}).get(MARK) == os.environ[MARK]]


def test_a_handle_speaks_the_policys_verbs(engine, tmp_path):
    job = arm("load", timeout_seconds=60, pid=os.getpid(), logs=tmp_path / "log", fail_on="FATAL")
    job.report(Fraction(3, 2), 10, phase="rows")
    assert job.heartbeat("index built")
    with pytest.raises(Refusal, match="repeats"):
        job.heartbeat("index built")
    assert job.reclassify(job_class="heavy", why="big table", observed="90 GB")
    with pytest.raises(Refusal, match="positive failure evidence"):
        job.disarm("failed")
    job.report(failed="constraint broken")
    assert job.disarm("failed")
    assert job.status().items() >= {"label": "load", "class": "heavy", "outcome": "failed", "phase": "rows"}.items()
    assert evidence(engine, job.tag)[0] == ("progress", "rows 1.5/10")
    assert (engine.job(job.tag).logs, engine.job(job.tag).fail_on) == ([str(tmp_path / "log")], ["FATAL"])
    assert [entry.refused for entry in engine.store.audit.entries(job.tag)].count(True) == 2


@pytest.mark.parametrize("values", [{"count": float("nan")}, {"count": -1}, {"total": "7"}, {"count": 10**400}, {}])
def test_a_bad_value_raises_under_arm_and_is_logged_once_under_watch(engine, caplog, values):
    with pytest.raises(UsageError):
        arm().report(**values)
    with watch() as job:
        job.report(**values)
        job.report(**values)
    assert len(caplog.records) == 1
    assert evidence(engine, job.tag) == []


@pytest.mark.parametrize("options,error", [({"timeout_seconds": 0}, UsageError), ({"timeout": 5}, TypeError)])
def test_a_bad_argument_raises_before_the_block(options, error):
    with pytest.raises(error, match="timeout"), watch(**options):
        pytest.fail("the block ran")


@pytest.mark.parametrize(
    "error,outcome",
    [
        (SystemExit(0), "completed"),
        (SystemExit(3), "failed"),
        (KeyboardInterrupt(), "cancelled"),
        (ValueError("x" * 50_000), "failed"),
    ],
)
def test_how_a_block_ends_is_the_outcome_and_its_error_passes(engine, error, outcome):
    with pytest.raises(type(error)) as raised, watch() as job:
        raise error
    assert raised.value is error
    assert engine.job(job.tag).outcome == outcome


def test_the_exception_is_the_evidence_and_asks_for_no_review(engine):
    with pytest.raises(ValueError), watch() as job:
        job.heartbeat("connected")
        raise ValueError("bad password=" + "zq7Vx9wk")
    verdict, text = evidence(engine, job.tag)[-1]
    assert verdict == "failure" and text.startswith("ValueError: bad password=*** (test_api.py, line ")
    assert not engine.job(job.tag).reviewed


def test_an_exception_that_is_the_users_own_is_not_swallowed_by_report():
    class Interrupted:
        def __float__(self):
            raise TimeoutError

    with pytest.raises(TimeoutError), watch() as job:
        job.report(Interrupted())


def test_an_old_handle_leaves_a_new_job_of_its_tag_alone(engine):
    with watch(tag="a") as old:
        engine.disarm("a", "cancelled: by the operator")
        arm(tag="a")
        old.report(5)
        assert not old.heartbeat("still here")
    assert (engine.job("a").state, evidence(engine, "a")) == ("armed", [])


def test_a_block_runs_unwatched_where_it_cannot_be_armed(tmp_path, caplog):
    (tmp_path / "file").touch()
    with watch(home=tmp_path / "file") as job:
        job.report(1)
        assert (job.watched, job.heartbeat("note"), job.status()) == (False, False, {})
    assert "unwatched" in caplog.text and "HEADWAY_HOME" in caplog.text
    with pytest.raises(HeadwayError):
        arm(home=tmp_path / "file")


def test_broken_settings_do_not_stop_a_watch(home, caplog):
    Path(home.config).write_text("[classes")
    with watch() as job:
        assert job.status()["timeout_seconds"] == 300
    assert "config.toml" in caplog.text


def test_a_home_deleted_under_a_block_raises_nothing_and_stays_deleted(home):
    with watch() as job:
        shutil.rmtree(home.path)
        job.report(1)
        assert not job.heartbeat("note")
    wait_until(lambda: not scribes())
    assert not os.path.exists(home.path)


def test_a_locked_store_loses_no_report(engine, home):
    job = arm(timeout_seconds=1)
    other = sqlite3.connect(home.store, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    job.report(7)
    other.close()
    wait_until(lambda: engine.job(job.tag).count == 7)


def test_an_inner_loop_is_stored_in_a_few_records_and_ends_on_its_last_value(engine):
    with watch(timeout_seconds=2) as job:
        for count in range(100_001):
            job.report(count, 100_000)
        assert len(wait_until(scribes)) == 1
        assert not any(child in scribes() for child in psutil.Process().children(recursive=True))
    assert evidence(engine, job.tag)[-1] == ("progress", "100000/100000")
    assert len(evidence(engine, job.tag)) < 100
    wait_until(lambda: not scribes())


def test_repeating_a_value_writes_nothing_and_starts_nothing(engine):
    with watch() as job:
        for _ in range(1000):
            job.report(5, phase="stuck")
        assert scribes() == []
    assert evidence(engine, job.tag) == [("progress", "stuck 5")]


def test_the_last_value_arrives_while_the_job_holds_the_gil(engine, program):
    program("""
        import re
        with watch(tag="a", timeout_seconds=1) as job:
            for count in range(1001):
                job.report(count)
            re.match("(a*)*b", "a" * 100)
    """)
    wait_until(lambda: (job := engine.store.jobs.by_tag("a")) and job.count == 1000)


def test_the_last_value_outlives_a_kill(engine, program):
    process = program("""
        job = arm(tag="a", pid=os.getpid())
        for count in range(1001):
            job.report(count, phase=f"row {count}")
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    assert process.wait() == -signal.SIGKILL
    engine.exited(engine.job("a").id, None)
    wait_until(lambda: evidence(engine, "a")[-1] == ("progress", "row 1000 1000"))
    assert engine.job("a").state == "disarmed"
    wait_until(lambda: not scribes())


def test_without_a_scribe_the_last_value_is_stored_at_exit(engine, program):
    code = """
        sys.executable = "/nowhere"
        job = arm(tag="a")
        for count in range(1001):
            job.report(count)
    """
    finish(program(code))
    assert engine.job("a").count == 1000


def test_threads_share_a_handle_and_keep_their_own(engine):
    start = threading.Barrier(4)

    def work(number):
        start.wait()
        with watch(tag=f"own-{number}") as own:
            own.report(number)
            shared.heartbeat(f"worker {number} began")
            for count in range(1001):
                shared.report(count)

    with watch() as shared, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert engine.job(shared.tag).count == 1000
    assert [(job.count, job.outcome) for job in map(engine.job, (f"own-{n}" for n in range(4)))] == [
        (number, "completed") for number in range(4)
    ]
    assert engine.store.audit.verify().entries == 14


def test_forked_children_report_but_do_not_end_the_block(engine, program):
    code = """
        import threading, warnings
        warnings.filterwarnings("ignore", "This process", DeprecationWarning)
        with watch(tag="a") as job:
            busy = threading.Thread(target=lambda: [job.heartbeat(f"{n} rows") for n in range(20)])
            busy.start()
            for child in range(1, 6):
                if not os.fork():
                    job.report(child)
                    sys.exit(not job.heartbeat(f"child {child}"))
                assert os.wait()[1] == 0
            busy.join()
            print(job.status()["state"])
    """
    assert finish(program(code)) == b"armed\n"
    assert (engine.job("a").count, engine.job("a").outcome) == (5, "completed")
    assert engine.store.audit.verify().entries == 27


def test_a_handle_can_be_sent_to_a_spawned_worker(engine, program):
    code = """
        import multiprocessing
        with watch(tag="a") as job, multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.map(job.report, range(1, 101), 10)
            pool.apply(job.status)
    """
    finish(program(code))
    assert engine.job("a").count == 100


def test_asyncio_tasks_complete_fail_and_are_cancelled(engine):
    async def work(tag, awaitable):
        async with watch(tag=tag) as job:
            job.report(1)
            await awaitable

    async def main():
        broken, never = asyncio.Future(), asyncio.Future()
        broken.set_exception(OSError("refused"))
        waits = {"done": asyncio.sleep(0), "broken": broken, "late": never, "early": never}
        tasks = {tag: asyncio.create_task(work(tag, awaitable)) for tag, awaitable in waits.items()}
        await asyncio.sleep(0)
        tasks["early"].cancel()  # while it is being armed
        while not (late := engine.store.jobs.by_tag("late")) or late.count != 1:
            await asyncio.sleep(0.01)
        tasks["late"].cancel()
        await asyncio.wait(tasks.values())
        assert isinstance(tasks["broken"].exception(), OSError)

    asyncio.run(main())
    outcomes = [engine.job(tag).outcome for tag in ("done", "broken", "late", "early")]
    assert outcomes == ["completed", "failed", "cancelled", "cancelled"]


def test_handles_leave_no_descriptor_open():
    arm().disarm("completed")
    before = psutil.Process().num_fds()
    for _ in range(5):
        arm().disarm("completed")
    assert psutil.Process().num_fds() <= before
