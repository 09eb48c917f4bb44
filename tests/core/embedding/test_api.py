import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path

import psutil
import pytest

from headway.core.api import HeadwayError, Refusal, UsageError, arm, watch
from headway.core.launcher.start import claim
from headway.core.policy import unsampled
from headway.core.watcher.scheduler import Watcher
from support import wait_until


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


@pytest.fixture
def look(engine):
    """One look by a watcher, in this process."""
    watcher = Watcher(engine)
    yield watcher.look_at_all
    watcher.close()


@contextmanager
def locked(home):
    with closing(sqlite3.connect(home.store, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("headway.core.api.PATIENT_SECONDS", 0.01)
    monkeypatch.setattr("headway.core.embedding.handle.PATIENT_SECONDS", 0.01)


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


def test_the_audit_entry_of_a_failed_block_cites_its_exception(engine):
    with pytest.raises(KeyError), watch() as job:
        raise KeyError("rows")
    [record] = engine.store.evidence.of_job(engine.job(job.tag).id)
    cited = list(engine.store.audit.entries(job.tag))[-1].facts["evidence"]
    assert cited == {"id": record.id, "source": "reports", "verdict": "failure", "text": record.text}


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
    assert not os.path.exists(home.path)


def test_the_first_reports_are_stored_at_once_and_the_watcher_reads_the_rest(engine, look):
    job, stored = arm(), []
    for count in range(1, 6):
        job.report(count)
        stored.append(engine.job(job.tag).count)
    look()
    assert [*stored, engine.job(job.tag).count] == [1, 2, 3, 3, 3, 5]
    engine.report(job.tag, count=9)
    look()
    assert [text for _, text in evidence(engine, job.tag)] == ["1", "2", "3", "5", "9"]


def test_a_reading_that_was_overtaken_does_not_undo_a_newer_value(engine):
    job = arm()
    for count in range(5):
        job.report(count)
    early = engine._unread_reports(engine.job(job.tag))
    job.report(5)
    job.status()
    assert engine._apply(engine.job(job.tag).id, unsampled.taking(early)).count == 5


def test_a_locked_store_loses_no_report(engine, home, look, impatient):
    job = arm()
    with locked(home):
        job.report(7, phase="token=" + "zq7Vx9wk")
        job.report(failed="no rows")
    look()
    look()
    assert evidence(engine, job.tag) == [("progress", "token=*** 7"), ("failure", "no rows")]
    assert engine.job(job.tag).open_incidents == ["failure"]


@pytest.mark.parametrize(
    "error,line,outcome",
    [
        (None, "", "completed"),
        (None, "FATAL", "failed"),
        (KeyError(), "", "failed"),
        (GeneratorExit(), "", "cancelled"),
    ],
)
def test_the_watcher_ends_a_block_that_met_a_locked_store(
    engine, home, look, impatient, tmp_path, error, line, outcome
):
    log, item = tmp_path / "log", tmp_path / "item"
    block = watch(job_class="image", expect=item, logs=log, fail_on="FATAL")
    job = block.__enter__()
    with locked(home):
        job.report(4)
        log.write_text(line)
        item.write_text("whole")
        block.__exit__(None, error, None)
    assert engine.job(job.tag).live
    look()
    look()
    ended = engine.job(job.tag)
    assert (ended.outcome, ended.count, bool(ended.missing)) == (outcome, 4, error is not None)


@pytest.mark.parametrize("how,outcome", [("reported", "failed"), ("logged", "failed"), ("answered", "completed")])
def test_a_block_that_ends_with_unanswered_failure_evidence_has_failed(engine, tmp_path, how, outcome):
    with watch(logs=tmp_path / "log", fail_on="FATAL") as job:
        if how == "reported":
            job.report(failed="no rows")
        else:
            (tmp_path / "log").write_text("FATAL: no rows\n")
        if how == "answered":
            job.heartbeat("an empty table is fine")
    assert engine.job(job.tag).outcome == outcome


def test_an_inner_loop_is_stored_in_a_few_records_and_ends_on_its_last_value(engine, home):
    with watch() as job:
        for count in range(100_001):
            job.report(count, 100_000)
    assert [text for _, text in evidence(engine, job.tag)] == [f"{count}/100000" for count in (0, 1, 2, 100_000)]
    assert os.listdir(home.spools) == []


def test_repeating_a_value_writes_nothing(engine, look):
    with watch() as job:
        job.report(5, phase="stuck")
        before = psutil.Process().io_counters()
        for _ in range(1000):
            job.report(5, phase="stuck")
        after = psutil.Process().io_counters()
        assert (after.write_count, after.write_bytes) == (before.write_count, before.write_bytes)
    assert evidence(engine, job.tag) == [("progress", "stuck 5")]


def test_the_last_value_arrives_while_the_job_holds_the_gil(engine, program, look):
    program("""
        import re
        with watch(tag="a") as job:
            for count in range(1001):
                job.report(count)
            re.match("(a*)*b", "a" * 100)
    """)
    wait_until(lambda: look() or ((job := engine.store.jobs.by_tag("a")) and job.count == 1000))


@pytest.mark.parametrize("death", ["os.kill(os.getpid(), signal.SIGKILL)", "os._exit(0)"])
@pytest.mark.parametrize(
    "start,outcome", [("arm(tag='a', pid=os.getpid())", "ended"), ("watch(tag='a').__enter__()", "failed")]
)
def test_the_last_value_outlives_a_death_and_a_block_has_then_failed(engine, program, death, start, outcome):
    program(f"""
        job = {start}
        for count in range(1001):
            job.report(count, phase=f"row {{count}}")
        {death}
    """).wait()
    assert engine.exited(engine.job("a").id, None).outcome == outcome
    assert ("progress", "row 1000 1000") in evidence(engine, "a")


def test_an_outcome_outlives_a_locked_store_and_the_process(engine, program):
    code = """
        import sqlite3, headway.core.api
        headway.core.api.PATIENT_SECONDS = 0.01
        with watch(tag="a"):
            other = sqlite3.connect(os.environ["HEADWAY_HOME"] + "/headway.db")
            other.execute("BEGIN IMMEDIATE")
        os._exit(0)
    """
    program(code).wait()
    assert engine.job("a").live and engine.exited(engine.job("a").id, None).outcome == "completed"


def test_the_last_value_is_stored_at_exit(engine, program):
    code = """
        job = arm(tag="a")
        for count in range(1001):
            job.report(count)
    """
    finish(program(code))
    assert engine.job("a").count == 1000


def test_a_block_works_where_its_report_file_cannot_be_made(engine, home):
    Path(home.spools).touch()
    with watch() as job:
        job.report(1)
        assert engine.job(job.tag).count == 1
        job.report(2)
    assert (engine.job(job.tag).count, engine.job(job.tag).outcome) == (2, "completed")


@pytest.mark.parametrize("error", ["TimeoutError", "RuntimeError", "HeadwayError", "SystemExit"])
def test_a_signal_handlers_exception_passes_wherever_it_lands(engine, program, look, error):
    code = f"""
        from headway.core.api import HeadwayError

        def expire(*_):
            raise {error}("the program's")

        signal.signal(signal.SIGALRM, expire)
        for turn in range(1, 41):
            try:
                signal.setitimer(signal.ITIMER_REAL, turn * 0.0007)
                with watch() as job:
                    for row in range(300):
                        job.report(row + 0.5)
                        job.heartbeat(f"row {{row}}")
                        job.status()
            except {error} as caught:
                assert str(caught) == "the program's"
            else:
                os._exit(9)
        arm(tag="last").disarm("completed")
        print(flush=True)
        time.sleep(60)
    """
    assert program(code).stdout.readline() == b"\n"
    wait_until(lambda: look() or not engine.store.jobs.live())
    assert engine.store.audit.verify().broken_at is None


def test_a_signal_handler_may_call_while_the_store_is_locked_by_the_call_under_it(engine, program):
    code = """
        from headway.core.engine.ledger import Ledger
        write, answered = Ledger.write, []

        def interrupted(*values):
            Ledger.write = write
            os.kill(os.getpid(), signal.SIGUSR1)
            time.sleep(0.05)
            return write(*values)

        with watch(tag="a") as job:
            signal.signal(signal.SIGUSR1, lambda *_: answered.append(job.disarm("cancelled: asked to")))
            Ledger.write = interrupted
            assert job.heartbeat("half done") and answered == [True]
    """
    finish(program(code))
    assert [entry.action for entry in engine.store.audit.entries()] == ["arm", "heartbeat", "disarm"]
    assert engine.job("a").outcome == "cancelled"


def test_a_block_that_is_still_open_at_the_programs_exit_is_cancelled(engine, program):
    code = """
        def rows():
            with watch(tag="a"):
                yield

        unfinished = rows()
        next(unfinished)
    """
    assert program(code).wait(30) == 0
    assert engine.exited(engine.job("a").id, None).outcome == "cancelled"


def test_many_blocks_cost_no_descriptor_thread_or_process():
    def held():
        return me.num_fds(), me.num_threads(), len(me.children(recursive=True))

    me = psutil.Process()
    with watch(), ExitStack() as stack:
        one = held()
        for _ in range(20):
            job = stack.enter_context(watch())
            for count in range(5):
                job.report(count)
        assert held() == one


def test_many_tasks_blocks_share_a_thread():
    earlier = set(threading.enumerate())  # those of other tests may end meanwhile

    async def work():
        async with watch():
            return len(set(threading.enumerate()) - earlier)

    async def main():
        return await asyncio.gather(*(work() for _ in range(20)))

    assert max(asyncio.run(main())) <= 3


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
        waits = {"early": never, "done": asyncio.sleep(0), "broken": broken, "late": never}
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


def test_a_block_says_so_where_no_watcher_can_start(program, tmp_path):
    code = f"""
        sys.executable = "/nowhere/python"
        with watch(home={str(tmp_path / "other")!r}) as job:
            print(job.watched)
    """
    output, errors = program(code).communicate(timeout=30)
    assert output == b"False\n" and b"the watcher cannot start" in errors


def test_a_long_phase_is_masked_before_it_is_cut():
    with watch() as job:
        job.report(phase="x" * 960 + " postgres://user:" + "zq7Vx9wk" * 9 + "@host/db")
        assert job.status()["phase"].endswith(" postgres://user:***@host/db")
