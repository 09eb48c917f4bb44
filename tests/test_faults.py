"""What goes wrong around a watchdog. In none of it may an entry be lost, a job harmed or a verdict false."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from headway.core.errors import Refusal
from headway.core.launcher.start import has_watcher, watcher_state
from headway.core.model import ArmRequest
from headway.core.policy.decision import Decision
from headway.core.system.detach import is_detached
from headway.core.system.identity import LINUX
from headway.core.watcher.scheduler import Watcher
from support import HEADWAY, is_alive, python, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not LINUX, reason="these use Linux's namespaces and mounts")]
COUNTING = "i=0; while :; do i=$((i+1)); echo row $i; sleep 0.1; done"
GATED = "echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit 5"
NAMESPACES = ["unshare", "--user", "--map-root-user", "--pid", "--mount", "--fork", "--mount-proc"]


@pytest.fixture
def namespaces():
    if not shutil.which("unshare") or subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no namespaces")
    return NAMESPACES


def watchers(home):
    commands = ((process.pid, process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"]))
    return [
        pid for pid, words in commands if is_detached(words) and "headway.core.watcher" in words and home.path in words
    ]


def rewrite(engine, tag, **changes):
    engine._apply(engine.job(tag).id, [lambda job, _: Decision(job=job.replace(**changes))])


def test_sixteen_first_starts_make_one_watcher_and_one_incident_an_expiry(headway, home):
    starts = [
        headway.start("arm", f"--tag=j{n}", "--timeout-seconds=0.5", stdout=subprocess.DEVNULL) for n in range(16)
    ]
    assert [start.wait(60) for start in starts] == [0] * 16
    wait_until(lambda: headway.json("status")["stalled"] == 16)
    assert watchers(home) == [headway.json("status")["watcher_pid"]]
    assert sorted(one["tag"] for one in headway.json("incidents", "--all")) == sorted(f"j{n}" for n in range(16))


WRITERS = """
    import os, sys
    from headway.core.wiring import open_engine
    from headway.core.config.home import locate
    from headway.core.policy import operator
    from headway.core.launcher import start
    for line in sys.stdin:  # one writer for each line: its name, and how many heartbeats it sends
        if os.fork() == 0:
            name, count = line.split()
            os.write(1, f"pid {os.getpid()}\\n".encode())
            engine = open_engine(locate(), "test")
            for number in range(int(count)):
                engine.heartbeat("job", f"writer {name} entry {number}")
                os.write(1, f"writer {name} entry {number}\\n".encode())
            os._exit(0)
"""


def notes(engine):
    return {entry.facts["justification"] for entry in engine.store.audit.entries("job")}


def test_sixteen_writers_lose_nothing(engine):
    engine.arm(ArmRequest(tag="job"))
    done = subprocess.run(
        python(WRITERS), input="".join(f"{n} 20\n" for n in range(16)), capture_output=True, text=True
    )
    assert done.stderr == "" and len(notes(engine) - {None}) == 320 and engine.store.audit.verify().entries == 321


def test_two_hundred_kills_lose_nothing_and_stall_nothing(headway, home, engine, spawn):
    headway.ok("arm", "--tag=job")
    headway.start(
        "run", "--tag=healthy", "--timeout-seconds=1.5", "--", "sh", "-c", COUNTING, stdout=subprocess.DEVNULL
    )
    writers = spawn(python(WRITERS), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    chance, acknowledged = random.Random(1), set()
    for turn in range(200):
        if turn % 10 == 9:
            pid = wait_until(lambda: headway.json("status")["watcher_pid"])
            time.sleep(chance.random() * 0.4)
        else:
            writers.stdin.write(f"{turn} 99999\n")
            while not (line := writers.stdout.readline().strip()).startswith("pid"):
                acknowledged.add(line)
            pid = int(line.split()[1])
            if chance.random() < 0.8:
                acknowledged.add(writers.stdout.readline().strip())
            time.sleep(chance.random() * 0.005)
        os.kill(pid, signal.SIGKILL)
    assert len(acknowledged) > 100 and acknowledged <= notes(engine) and engine.store.audit.verify().broken_at is None
    resumed = time.monotonic()
    wait_until(lambda: engine.job("healthy").reset_mono > resumed)
    assert engine.store.incidents.count() == 0


def test_the_watcher_keeps_nothing_of_its_starter_and_leaves_when_idle(headway, home, tmp_path):
    ours, theirs = os.pipe()
    relay = headway.start("run", "--", "sh", "-c", GATED, pass_fds=[theirs], stdout=subprocess.DEVNULL)
    os.close(theirs)
    watcher = psutil.Process(wait_until(lambda: watcher_state(home).pid))
    wait_until(lambda: watcher.cwd() == "/" and os.getsid(watcher.pid) == watcher.pid)
    wait_until(lambda: relay.pid not in [parent.pid for parent in watcher.parents()])
    (tmp_path / "go").touch()
    assert relay.wait(20) == 5 and os.read(ours, 1) == b"" and is_alive(watcher.pid)
    os.close(ours)
    wait_until(lambda: not is_alive(watcher.pid))


def test_watch_takes_over_in_the_foreground_and_only_once(headway, home):
    headway.ok("arm")
    resident = headway.start("watch", stdout=subprocess.PIPE)
    resident.stdout.readline()
    assert headway.json("status")["watcher_pid"] == resident.pid and watchers(home) == []
    assert "already runs" in headway("watch").stderr
    resident.terminate()
    assert resident.wait(20) == 0


def test_a_watcher_of_an_older_release_is_replaced(headway, home):
    headway.ok("arm")
    old = headway.json("status")["watcher_pid"]
    (lock,) = Path(home.path).glob("watcher-*.lock")
    with lock.open("r+") as file:
        file.write("0.0.9")
    assert headway.json("status")["watcher_pid"] not in (old, None) and not is_alive(old)


def spoil(home, how):
    if how == "newer":
        with closing(sqlite3.connect(home.store)) as store:
            store.execute("PRAGMA user_version = 99")
    elif how == "damaged":
        Path(home.store).write_bytes(b"not a store " * 999)
    elif how == "cut short":
        os.truncate(home.store, 5000)
    elif how == "foreign":
        os.unlink(home.store)
        with closing(sqlite3.connect(home.store)) as store:
            store.execute("CREATE TABLE mine (x)")


@pytest.mark.parametrize(
    ("how", "advice"),
    [
        ("newer", "upgrade"),
        ("damaged", "move it aside"),
        ("cut short", "move it aside"),
        ("foreign", "another program"),
    ],
)
def test_an_unusable_store_is_left_as_it_is(headway, home, how, advice):
    headway.ok("list")
    spoil(home, how)
    before = Path(home.store).read_bytes()
    refused, ran = (
        headway("arm"),
        headway("run", "--", "sh", "-c", f"{HEADWAY} report --count 1 2>/dev/null && echo ran; exit 5"),
    )
    assert refused.returncode == 1 and advice in refused.stderr and refused.stderr.count("\n") == 1
    assert (ran.returncode, ran.stdout, ran.stderr.count("unwatched")) == (5, "ran\n", 1)
    assert headway("--check").returncode == 3 and Path(home.store).read_bytes() == before


@pytest.mark.parametrize(("options", "advice"), [("ro", "HEADWAY_HOME"), ("size=8k", "disk space")])
def test_a_home_that_cannot_be_written(namespaces, home, options, advice):
    os.mkdir(home.path)
    script = f"mount -t tmpfs -o {options} none {home.path}; {HEADWAY} arm; echo $?; {HEADWAY} run -- sh -c 'echo ran; exit 5'"
    done = subprocess.run([*namespaces, "sh", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (5, "1\nran\n")
    assert [advice in line for line in done.stderr.splitlines()] == [True, True] and "unwatched" in done.stderr


def test_a_disk_that_fills_under_a_live_job(namespaces, home):
    os.mkdir(home.path)
    job = f"sleep 0.7; cat /dev/zero >{home.path}/filler 2>/dev/null; for i in $(seq 20); do seq ${{i}}000 ${{i}}999; sleep 0.1; done"
    script = f"""mount -t tmpfs -o size=2m none {home.path}
        {HEADWAY} run --timeout-seconds=1 -- sh -c '{job}' | wc -l
        rm {home.path}/filler; {HEADWAY} audit verify >/dev/null && {HEADWAY} incidents --all"""
    done = subprocess.run([*namespaces, "sh", "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr.count("runs unwatched")) == ("20000\nNo incidents.\n", 1)


def test_a_home_deleted_under_a_live_job_stays_deleted(headway, home, tmp_path):
    relay = headway.start(
        "run", "--timeout-seconds=8", "--", "sh", "-c", GATED, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    watcher = wait_until(lambda: list(Path(home.spools).glob("*.data")) and watcher_state(home).pid)
    wait_until(lambda: shutil.rmtree(home.path, ignore_errors=True) or not os.path.exists(home.path))
    wait_until(lambda: not is_alive(watcher))
    (tmp_path / "go").touch()
    out, err = relay.communicate()
    assert (relay.returncode, out, err.count("unwatched")) == (5, "before\nafter\n", 1) and not os.path.exists(
        home.path
    )


def test_a_locked_store_delays_the_record_and_not_the_job(headway, home, engine, tmp_path):
    relay = headway.start("run", "--tag=job", "--timeout-seconds=1", "--", "sh", "-c", COUNTING, stdout=subprocess.PIPE)
    wait_until(lambda: engine.store.evidence.recent(1))
    with engine.store.database:
        while relay.stdout.readline() != b"row 30\n":
            pass
    released = time.monotonic()
    wait_until(lambda: engine.job("job").reset_mono > released)
    assert engine.store.incidents.count() == 0


def test_a_job_that_starts_beside_a_locked_store_is_armed_once_that_is_free(headway, engine, tmp_path):
    with engine.store.database:
        relay = headway.start(
            "run", "-t1", "sh", "-c", f"echo $HEADWAY_TAG; {GATED}", stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        tag = relay.stdout.readline().decode().strip()
    wait_until(lambda: (job := engine.store.jobs.by_tag(tag)) and job.state == "stalled")
    assert b"unwatched" in relay.stderr.readline() and len(engine.store.looks.get(engine.job(tag).id).processes) <= 2
    (tmp_path / "go").touch()
    assert relay.wait(20) == 5 and engine.job(tag).ending == "exit status 5"


def test_an_exit_status_outlives_a_locked_store(headway, engine, tmp_path):
    relay = headway.start(
        "run", "--tag=job", "--", "sh", "-c", GATED, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: (job := engine.store.jobs.by_tag("job")) and job.pid)
    with engine.store.database:
        (tmp_path / "go").touch()
        assert relay.wait(20) == 5
    assert wait_until(lambda: engine.job("job").ending) == "exit status 5"


def test_a_job_whose_relay_is_stopped_after_its_end_still_comes_up_for_review(headway, engine, tmp_path):
    relay = headway.start("run", "--tag=job", "--timeout-seconds=1", "--", "sh", "-c", GATED, stdout=subprocess.DEVNULL)
    wait_until(lambda: engine.store.evidence.recent(1))
    os.kill(engine.job("job").runner_pid, signal.SIGSTOP)
    (tmp_path / "go").touch()
    wait_until(lambda: engine.job("job").state == "stalled")
    os.kill(engine.job("job").runner_pid, signal.SIGCONT)
    assert relay.wait(20) == 5 and engine.job("job").outcome == "failed"


def test_time_for_which_everything_stood_still_is_not_silence(headway, home, engine):
    relay = headway.start(
        "run",
        "--tag=job",
        "--timeout-seconds=1",
        "--",
        "sh",
        "-c",
        COUNTING.replace("0.1", "0.3"),
        stdout=subprocess.DEVNULL,
    )
    wait_until(lambda: engine.store.evidence.recent(1))
    watcher = watcher_state(home).pid
    os.kill(watcher, signal.SIGSTOP)
    os.killpg(relay.pid, signal.SIGSTOP)
    time.sleep(2)
    resumed = time.monotonic()
    os.kill(watcher, signal.SIGCONT)
    time.sleep(0.1)
    os.killpg(relay.pid, signal.SIGCONT)
    wait_until(lambda: engine.job("job").reset_mono > resumed + 0.5)
    assert engine.store.incidents.count() == 0


@pytest.mark.parametrize("step", [86400, -86400])
def test_a_wall_clock_step_is_neither_silence_nor_progress(engine, clock, step):
    engine.arm(ArmRequest(tag="job", timeout_seconds=100))
    watcher = Watcher(engine)
    clock.wall += step
    for seconds, state in ((99, "armed"), (1, "stalled")):
        clock.advance(seconds)
        watcher.look_at_all()
        assert engine.job("job").state == state


def test_a_reboot_ends_processes_and_restarts_other_clocks(engine, clock, spawn):
    namesake = spawn(["sleep", "99"])
    for tag, pid in (("process", namesake.pid), ("remote", None)):
        engine.arm(ArmRequest(tag=tag, pid=pid, timeout_seconds=100))
        rewrite(engine, tag, boot="an earlier boot", clock_boot="an earlier boot", reset_mono=0.0)
    engine.stop("process", "cancelled: gone")
    Watcher(engine).look_at_all()
    assert (engine.job("process").live, engine.job("remote").state, namesake.poll()) == (False, "armed", None)
    assert engine.job("remote").due_mono == clock.mono + 100


def test_a_reused_pid_is_an_ended_job_and_is_never_signalled(engine, spawn):
    stranger = spawn(["sleep", "99"])
    job = engine.arm(ArmRequest(tag="job", pid=stranger.pid)).job
    rewrite(engine, "job", pid_started=job.pid_started - 1)
    engine.stop("job", "cancelled: gone", force=True)
    Watcher(engine).look_at_all()
    assert not engine.job("job").live and is_alive(stranger.pid)


def test_commands_from_another_namespace_neither_end_nor_stall_nor_signal(namespaces, headway, spawn):
    worker = spawn("while :; do :; done")
    headway.ok("arm", "--tag=job", "--timeout-seconds=1", "--pid", worker.pid)
    script = f"{HEADWAY} wait job --for=1.5 >/dev/null; echo $?; {HEADWAY} stop job --reason='cancelled: x'; {HEADWAY} --check"
    done = subprocess.run([*namespaces, "sh", "-c", script], capture_output=True, text=True)
    # After 3 s, a busy loop has its warning.
    assert done.stdout.startswith(("4\nHEADWAY OK", "4\nHEADWAY WARNING")) and "namespace" in done.stderr
    assert worker.poll() is None and "no_progress" not in [one["kind"] for one in headway.json("incidents", "--all")]


def test_a_job_from_a_namespace_without_a_watcher_is_blind_and_not_ended(namespaces, engine, clock):
    script = f"sleep 99 & {HEADWAY} arm --tag=job --timeout-seconds=50 --pid=$!"
    subprocess.run([*namespaces, "sh", "-c", script], check=True, capture_output=True)
    clock.mono = time.monotonic() + 50
    Watcher(engine).look_at_all()
    assert "another PID namespace" in engine.store.incidents.open()[0].summary
    with pytest.raises(Refusal, match="namespace"):
        engine.stop("job", "cancelled: x")


@pytest.mark.alone
def test_a_job_of_five_thousand_processes(engine, clock, spawn):
    shell = spawn(
        python(
            "import os, signal\nfor _ in range(5000): os.posix_spawnp('sleep', ['sleep', '99'], os.environ)\nprint(flush=True); signal.pause()"
        ),
        stdout=subprocess.PIPE,
    )
    try:
        if not shell.stdout.readline():
            pytest.skip("this user may not have that many processes")
        job = engine.arm(ArmRequest(tag="job", pid=shell.pid, timeout_seconds=50)).job
        watcher = Watcher(engine)
        wait_until(lambda: clock.advance(25) or watcher.look_at_all() or engine.job("job").state == "stalled")
        wait_until(
            lambda: watcher.look_at_all() or ((look := engine.store.looks.get(job.id)).diagnosis and not look.blind)
        )
        look = engine.store.looks.get(job.id)
        assert (look.process_count, len(look.processes), look.diagnosis.cause) == (5001, 40, "sleeping")
    finally:
        os.killpg(shell.pid, signal.SIGKILL)


def test_a_dead_job_frees_its_tag_and_a_living_one_keeps_it(engine, spawn):
    worker = spawn(["sleep", "99"])
    first = engine.arm(ArmRequest(tag="job", pid=worker.pid)).job
    with pytest.raises(Refusal, match="belongs"):
        engine.arm(ArmRequest(tag="job"))
    worker.kill()
    worker.wait()
    assert engine.arm(ArmRequest(tag="job")).job.live and engine.store.jobs.by_id(first.id).outcome == "ended"


@pytest.mark.parametrize("start", ["run --tag=job sleep 99 &", "arm --tag=job --pid=$$;"])
@pytest.mark.parametrize("from_a_sibling", [False, True])
def test_a_job_that_died_with_its_container_frees_its_tag(namespaces, engine, spawn, start, from_a_sibling):
    container = spawn([*namespaces, "sh", "-c", f"{HEADWAY} {start} read line"], stdin=subprocess.PIPE, stdout=-3)
    first = wait_until(lambda: (job := engine.store.jobs.by_tag("job")) and has_watcher(engine.home, job) and job)
    again = [*namespaces * from_a_sibling, HEADWAY, "run", "--tag=job", "echo", "ran"]
    assert b"belongs" in subprocess.run(again, capture_output=True).stderr
    container.communicate(b"\n")
    assert subprocess.run(again, capture_output=True).stdout == b"ran\n"
    assert engine.store.jobs.by_id(first.id).outcome == "ended"


def test_a_command_whose_first_child_is_to_start_a_namespace_still_runs(namespaces):
    done = subprocess.run([*namespaces[:4], HEADWAY, "run", "sh", "-c", "sh -c 'echo $$'; exit 5"], capture_output=True)
    assert (done.returncode, done.stdout) == (5, b"1\n") and b"unwatched" in done.stderr
