"""What is kept of a job's text: a log, masked; of data, nothing."""

import os
import subprocess
from pathlib import Path

import pytest

from headway.core.model import ArmRequest
from support import HEADWAY, wait_until

RUN = f"{HEADWAY} run --tag=job"


def traces(home, text):
    return [path.name for path in Path(home.path).rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize("destination", ["| cat >out", ">out", ">>out", ">/dev/null"])
def test_data_is_judged_and_can_be_viewed_but_is_never_stored(headway, home, engine, spawn, tmp_path, destination):
    (tmp_path / "vault").write_text("walnut-orbit 1\nwalnut-orbit: ")
    os.mkfifo(tmp_path / "go")
    script = "cat vault go vault"
    shell = spawn(f"{RUN} --timeout-seconds=1 --fail-on='t.1' -- sh -c '{script}' 2>err {destination}")
    wait_until(lambda: (job := engine.store.jobs.by_tag("job")) and job.state == "stalled")
    assert {"progress", "failure"} <= {record.verdict for record in engine.store.evidence.of_job(1)}
    assert "walnut" in headway.ok("show", "job") and "walnut" not in headway.ok("export", "job")
    (tmp_path / "go").write_text("")
    shell.wait(20)
    wait_until(lambda: traces(home, "walnut") == [])
    assert "walnut" not in headway.ok("show", "job") + (tmp_path / "err").read_text()


@pytest.mark.parametrize("line", ["{} 2>&1 | cat", "{} >>out 2>&1", "{} >/dev/null 2>&1", "{} --keep-output | cat"])
def test_a_log_is_kept_masked(headway, home, tmp_path, line):
    (tmp_path / "out").write_text("an earlier job's line\n")
    (tmp_path / "text").write_text("built unit 7\npassword=\x1b[1mzq7Vx9wk\x1b[0m\n")
    flags = " --keep-output" * ("keep" in line)
    subprocess.run(line.replace(flags, "").format(f"{RUN}{flags} -- cat text"), shell=True, cwd=tmp_path, stdout=-3)
    assert headway.ok("show", "job").endswith("logs job):\n  built unit 7\n  password=***")
    assert traces(home, "zq7Vx9wk") == traces(home, "earlier job") == []


def test_data_goes_when_the_watch_ends_though_the_command_runs_on(headway, home):
    headway.start("run", "--tag=job", "sh", "-c", "while :; do echo $((6 * 7))nuts; sleep 0.05; done", stdout=-3)
    wait_until(lambda: traces(home, "42nuts"))
    headway.ok("disarm", "job", "--reason=cancelled: enough")
    wait_until(lambda: not list(Path(home.spools).glob("*.data")))


def test_stderr_after_half_a_line_of_stdout_starts_a_line(headway):
    headway.ok("run", "--tag=job", "--fail-on=^ERROR", "sh", "-c", "printf 50%%; sleep 0.1; echo ERROR: disk >&2")
    assert headway.json("show", "job")["outcome"] == "failed"


def test_a_job_never_meets_the_spool_of_one_from_another_store(headway, home):
    headway.ok("run", "sh", "-c", "echo FATAL payroll >&2")
    for path in Path(home.path).glob("headway.db*"):
        path.unlink()
    headway.ok("run", "--tag=job", "--fail-on=FATAL", "true")
    assert "payroll" not in headway.ok("export", "job") and headway.json("show", "job")["outcome"] == "completed"


def test_what_the_first_release_left_unmasked_goes_at_the_first_command(headway, home, engine):
    live = engine.arm(ArmRequest(pid=os.getpid())).job
    engine.store.jobs.save(live.replace(spool=""))
    os.mkdir(home.spools)
    for name in (f"{live.id}.output", "7.output", "7.output.1", "7.notify"):
        Path(home.spools, name).write_text("walnut")
    headway.ok("list")
    assert traces(home, "walnut") == [f"{live.id}.output"]


@pytest.mark.parametrize("ending", ["exit", "stop"])
def test_a_neighbours_lines_in_a_shared_file_are_no_evidence_and_are_not_kept(headway, home, spawn, tmp_path, ending):
    shell = spawn(f"{RUN} --fail-on=ERROR -- sh -c ': >up; exec cat >/dev/null' >>log 2>&1", stdin=subprocess.PIPE)
    wait_until((tmp_path / "up").exists)
    with open(tmp_path / "log", "a") as log:
        log.write("ERROR in a walnut of another job\n")
    if ending == "stop":
        assert "rule 6" in headway("stop", "job", "--reason=failed").stderr
    shell.communicate()
    shown = headway.json("show", "job")
    assert (shown["outcome"], shown["evidence"], traces(home, "walnut")) == ("completed", [], [])


def test_its_own_line_among_a_neighbours_is_failure_but_is_not_quoted(headway, home, spawn, tmp_path):
    shell = spawn(f"{RUN} --fail-on=^ERROR -- sh -c ': >up; read x; echo ERROR' >>log 2>&1", stdin=subprocess.PIPE)
    wait_until((tmp_path / "up").exists)
    with open(tmp_path / "log", "a") as log:
        log.write("a walnut of another job\n" * 99)
    shell.communicate()
    assert (headway.json("show", "job")["outcome"], traces(home, "walnut")) == ("failed", [])
