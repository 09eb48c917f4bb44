"""`run` on pipes and files: the same commands with and without it."""

import os
import select
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support import HEADWAY, is_alive, python, wait_until

RUN = f"{HEADWAY} run --"
IGNORING_CHILDREN = """
    import os, signal, sys
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(sys.argv[1], sys.argv[1:])
"""
# Shell lines in which $RUN is either nothing, or `headway run --`.
LINES = {
    "the two streams": "$RUN sh -c 'echo out; echo err >&2; exit 7'",
    "order on one stream": "$RUN sh -c 'for i in $(seq 300); do echo o$i; echo e$i >&2; done' 2>&1",
    "binary bytes": "head -c 30000000 /dev/zero | tr '\\0' '\\377' | $RUN cat | cksum",
    "no last newline": "$RUN printf 'a\\r\\n\\0b'",
    "stdin is not read ahead": "printf 'a\\nb\\n' | { $RUN sh -c 'read x; echo got $x'; cat; }",
    "stdin is let go": "{ yes; echo $? >&2; } | $RUN sh -c 'exec <&-; sleep 0.2'",
    "a reader that leaves": "{ $RUN yes; echo $? >&2; } | head -1",
    "death by a signal": "$RUN sh -c 'kill -USR1 $$' 2>/dev/null; echo $?",
    "other descriptors": "$RUN sh -c 'echo five >&5' 5>&1",
    "no extra descriptors": "$RUN ls /dev/fd/",
    "closed streams": "$RUN sh -c 'ls /dev/fd/ >&2' <&- >&-",
    "signal dispositions": "trap '' HUP; $RUN grep -E '^Sig(Ign|Blk)' /proc/self/status",
    "the environment": "env -u LANG -u LC_ALL -u LC_CTYPE $RUN env | grep -vE '^(HEADWAY_TAG|_)='",
    "odd arguments": "$RUN printf '[%s]' '' -- --json '--home' \"$(printf '\\377')\"",
    "a script without #!": "echo 'echo ran $1' >script; chmod +x script; $RUN ./script it",
    "a missing command": "$RUN no-such-command 2>/dev/null; echo $?",
    "a missing interpreter": "echo '#!/no/such' >script; chmod +x script; $RUN ./script 2>/dev/null; echo $?",
    "a folder": "$RUN /tmp 2>/dev/null; echo $?",
    "seeking in a file": "$RUN sh -c 'echo first; echo FIRST | dd conv=notrunc of=/dev/stdout status=none' >file; cat file",
    "a full device": "$RUN /bin/echo lost >/dev/full 2>/dev/null; echo $?",
    "appending": "echo first >file; $RUN echo second >>file; cat file",
    "a background child": "$RUN sh -c '(until [ -e go ]; do sleep 0.05; done; rm go; echo late) &'; echo returned; touch go",
    "a closed stdout": "$RUN sh -c 'exec >&-; until [ -e go ]; do sleep 0.05; done; rm go' & exec >&-; touch go; wait",
    "an ignored SIGCHLD": f"{shlex.join(python(IGNORING_CHILDREN))} $RUN grep ^SigIgn /proc/self/status",
    "a variable with no name": "env '=x' $RUN env | grep '^='",
    "variables that name the process": 'sh -c \'export LISTEN_PID=$$ WATCHDOG_PID=$$; exec $0 sh -c "echo \\$((LISTEN_PID + WATCHDOG_PID - 2 * \\$\\$))"\' "$RUN"',
    "a reader that has left": "{ while (echo) 2>/dev/null; do sleep 0.01; done; $RUN /bin/echo x; echo $? >&2; } | true",
    "the end of both streams": "$RUN sh -c 'exec >&- 2>&-; until [ -e go ]; do sleep 0.05; done; rm go' >fifo 2>&1 & cat fifo; touch go; wait",
    "order across descriptors": "$RUN sh -c 'for i in $(seq 300); do echo o$i; echo t$i >&3; done' 3>&1",
    "syncing an appended file": "echo old >file; $RUN dd if=/dev/zero count=1 conv=fsync status=none >>file; echo $?",
    "a run inside a run": "$RUN $RUN sh -c 'echo in; kill $$' 2>/dev/null; echo $?",
    "make's jobserver": "printf 'a:\\n\\t+@$(RUN) $(MAKE) -s b\\nb:\\n\\t@echo $(filter -j2,$(MAKEFLAGS))' >Makefile; make -j2 2>&1",
}


@pytest.mark.parametrize("case", LINES)
@pytest.mark.slow
def test_it_makes_no_difference(case, tmp_path):
    def outcome(prefix):
        line = f"RUN='{prefix}'; MAKEFLAGS=; {LINES[case].replace('$(RUN)', prefix)}"
        done = subprocess.run(
            ["sh", "-c", line], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, timeout=30
        )
        return done.returncode, done.stdout, done.stderr

    os.mkfifo(tmp_path / "fifo")
    assert outcome(RUN) == outcome("")


@pytest.mark.parametrize(
    ("number", "outcome"), [(signal.SIGINT, "cancelled"), (signal.SIGTERM, "failed"), (signal.SIGKILL, "failed")]
)
def test_it_dies_of_the_commands_signal(headway, number, outcome):
    assert headway("run", "--tag=job", "--", "sh", "-c", f"kill -{int(number)} $$").returncode == -number
    assert headway.json("show", "job")["outcome"] == outcome


def test_the_job_its_output_and_its_status_outlive_a_killed_run(headway, tmp_path):
    script = "echo ready; until [ -e go ]; do sleep 0.05; done; seq 99999; echo done >&2"
    relay = headway.start("run", "--tag=job", "--", "sh", "-c", script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert relay.stdout.readline() == b"ready\n"
    wait_until(lambda: headway.json("show", "job")["pid"])
    relay.kill()
    relay.wait()
    assert headway.json("show", "job")["state"] == "armed"
    (tmp_path / "go").touch()
    assert relay.stdout.read().split()[-1] == b"99999" and relay.stderr.read() == b"done\n"
    wait_until(lambda: headway.json("show", "job")["outcome"] == "completed")


def test_a_hang_is_put_up_for_review_and_left_alone(headway, tmp_path):
    os.mkfifo(tmp_path / "gate")
    relay = headway.start(
        "run",
        "--tag=job",
        "--timeout-seconds=0.5",
        "--",
        "cat",
        "gate",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    notice = relay.stderr.readline()
    assert notice.startswith("headway: job needs review: no progress for") and "named pipe" in notice
    assert headway("--check").returncode == 2 and is_alive(headway.json("show", "job")["pid"])
    assert headway("disarm", "job", "--reason=completed").returncode == 1
    (tmp_path / "gate").write_text("at last")
    out, err = relay.communicate()
    assert (relay.returncode, out, err.count("finished after all")) == (0, "at last", 1)
    assert headway("--check").returncode == 0


def test_output_to_a_file_is_judged_there_and_a_notice_does_not_answer_itself(headway, engine, tmp_path):
    with open(tmp_path / "log", "w") as log:
        flags = ["--tag=job", "--timeout-seconds=0.5", "--fail-on=review"]
        relay = headway.start("run", *flags, "--", "sh", "-c", "printf 'row 1'; sleep 99", stdout=log, stderr=log)
    wait_until(lambda: "\nheadway: job needs review" in (tmp_path / "log").read_text())
    assert headway("wait", "job").returncode == 2 and "row 1" in headway.ok("show", "job")
    headway.ok("stop", "job", "--reason=cancelled: enough")
    relay.wait(20)
    (tmp_path / "log").write_text("another job's")
    assert [(one.source, one.text) for one in engine.store.evidence.of_job(1)] == [("output", "row 1")]
    assert engine.store.incidents.count() == 1 and "another" not in headway.ok("show", "job")


def test_what_was_started_beside_the_command_is_neither_its_evidence_nor_stopped_with_it(
    headway, engine, spawn, tmp_path
):
    talker = "i=0; while :; do i=$((i+1)); echo row $i; sleep 0.1; done"
    relay = spawn(
        f"{{ ({talker}) >own & echo $! >bystander; exec {HEADWAY} run --tag=job --timeout-seconds=1 -- sleep 99; }} 2>/dev/null"
    )
    spawn(
        f"{{ {HEADWAY} run --tag=shared --timeout-seconds=1 -- sleep 99 & (until [ -e go ]; do sleep 0.1; done; {talker}); }} >log 2>&1"
    )
    wait_until(lambda: len(engine.store.jobs.live()) == 2)
    (tmp_path / "go").touch()
    wait_until(lambda: engine.store.jobs.counts() == (0, 2))
    headway.ok("stop", "job", "--reason=cancelled: enough")
    relay.wait(20)
    assert is_alive(int((tmp_path / "bystander").read_text()))


def test_quiet_prints_nothing(headway):
    done = headway("run", "--quiet", "--tag=job", "--timeout-seconds=0.2", "--", HEADWAY, "wait", "job", "--json")
    assert (done.returncode, done.stderr) == (2, "")


def test_pulse_speaks_while_a_silent_job_has_no_incident(headway, tmp_path):
    script = "until [ -e go ]; do i=$((i+1)); echo $i; sleep 0.1; done >out; exec sleep 99"
    run = headway.start("run", "--pulse=0.2", "--timeout-seconds=2", "sh", "-c", script, stderr=subprocess.PIPE)
    next(line for line in run.stderr if b"is silent but still working (seen in: open files)" in line)
    (tmp_path / "go").touch()
    next(line for line in run.stderr if b"is silent, within its threshold" in line)
    next(line for line in run.stderr if b"needs review" in line)
    assert not select.select([run.stderr], [], [], 1)[0]


def test_the_last_words_and_failures_of_a_short_job_are_evidence(headway):
    headway(
        "run",
        "--tag=job",
        "--fail-on=^ERROR",
        "--keep-output",
        "--",
        "sh",
        "-c",
        "seq 3000000; echo ERROR one; seq 3000000; echo bye",
        stdout=subprocess.DEVNULL,
        capture_output=False,
    )
    shown = headway.json("show", "job")
    assert {("failure", "ERROR one"), ("progress", "bye")} <= {
        (one["verdict"], one["text"]) for one in shown["evidence"]
    }
    assert shown["outcome"] == "failed"


def test_a_flood_leaves_a_small_spool_that_ends_in_its_last_line(headway, home):
    script = f"yes | head -c 300000000; echo last; du -sk {home.spools} >{home.path}/size"
    done = subprocess.run(f"{RUN} sh -c '{script}' 2>&1 | wc -c", shell=True, capture_output=True, text=True)
    assert int(done.stdout) == 300000005 and int(Path(home.path, "size").read_text().split()[0]) < 9000
    (kept,) = (path.read_bytes() for path in Path(home.spools).glob("*.*"))
    assert kept.endswith(b"y\nlast\n") and len(kept) <= 2.26 * 2**20


def test_a_slow_reader_is_not_the_jobs_fault_and_an_absent_one_is_named(headway, engine):
    relay = headway.start(
        "run", "--tag=job", "--quiet", "--timeout-seconds=1.5", "--", "seq", "9999999", stdout=subprocess.PIPE
    )
    armed = wait_until(lambda: engine.store.jobs.by_tag("job"))
    wait_until(lambda: os.read(relay.stdout.fileno(), 500) and engine.job("job").reset_mono > armed.reset_mono + 2)
    assert not engine.job("job").reviewed
    wait_until(lambda: engine.job("job").state == "stalled")
    diagnosis = engine.store.looks.get(armed.id).diagnosis
    assert (diagnosis.cause, diagnosis.holder_pid) == ("pipe", os.getpid())


def test_reports_reach_their_job_and_never_fail_it(headway, tmp_path):
    script = f"set -e; {HEADWAY} report --count 3; {HEADWAY} disarm job --reason 'cancelled: x' >&2; {HEADWAY} report --count 4"
    done = headway("--home", tmp_path / "other", "run", "--tag=job", "--", "sh", "-c", script)
    assert (done.returncode, done.stdout) == (0, "") and "not recorded" in done.stderr
    assert headway.json("--home", tmp_path / "other", "show", "job")["progress"]["done"] == 3
