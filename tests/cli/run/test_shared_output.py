"""`--fail-on` in a file that a neighbour writes to as well."""

import os
import shlex
import subprocess
import sys

import pytest

from support import HEADWAY, wait_until

WRITER = """
import os, sys, time
name, fails, elsewhere, reopens = sys.argv[1], *(word in sys.argv for word in ("fails", "elsewhere", "reopens"))
fd, other = os.open("log", os.O_WRONLY | os.O_APPEND) if reopens else 1, os.open(os.devnull, os.O_WRONLY)
open(name, "w").close()
while not (os.path.exists("job") and os.path.exists("walnut")):
    time.sleep(0.01)
# The two take turns, as the clock has it.
for step in range(8):
    for _ in range(50 * elsewhere):
        os.write(other, bytes(100))
        time.sleep(0.001)
    time.sleep(-(time.time() + 0.06 * (name == "job")) % 0.12)
    os.write(fd, (f"ERROR in {name}\\n" if fails and step == 4 else f"the {name} has done its step {step}\\n").encode())
"""


def run_both(headway, tmp_path, line, own, others):
    job, neighbour = (f"{sys.executable} -c {shlex.quote(WRITER)} {words}" for words in (own, others))
    job = f"{HEADWAY} run --tag=job --fail-on=^ERROR -- {job}"
    subprocess.run(line.format(job=job, neighbour=neighbour), shell=True, cwd=tmp_path, check=True, timeout=30)
    return headway.json("show", "job")


APART = "{neighbour} >>log 2>&1 & {job} >>log 2>&1; wait"
TOGETHER = "{{ {neighbour} & {job}; wait; }} >log 2>&1"


@pytest.mark.slow
@pytest.mark.parametrize(("line", "own"), [(APART, "job"), (APART, "job elsewhere"), (TOGETHER, "job")])
def test_a_neighbours_match_does_not_fail_a_job_that_writes_too(headway, tmp_path, line, own):
    assert run_both(headway, tmp_path, line, own, "walnut fails")["outcome"] == "completed"
    assert "ERROR in walnut" in (tmp_path / "log").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("line", "own"), [(APART, ""), (APART, "elsewhere reopens"), (TOGETHER, "")])
def test_its_own_match_among_a_neighbours_lines_fails_it(headway, tmp_path, line, own):
    assert run_both(headway, tmp_path, line, f"job fails {own}", "walnut")["outcome"] == "failed"


def test_a_match_that_may_be_anyones_is_named_as_blind(headway, spawn, tmp_path):
    # With the relay stopped, the lines of both fall into one look.
    script = ": >up; kill -STOP $PPID; echo one; : >stopped; read x; echo two; kill -CONT $PPID"
    shell = spawn(f"{HEADWAY} run --tag=job --fail-on=^ERROR -- sh -c '{script}' >>log 2>&1", stdin=subprocess.PIPE)
    wait_until((tmp_path / "stopped").exists)
    with open(tmp_path / "log", "a") as log:
        log.write("ERROR in a walnut\n")
    shell.communicate()
    shown = headway.json("show", "job")
    assert shown["outcome"] == "completed" and "may be theirs" in str(shown["blind"])


@pytest.mark.parametrize(
    "script",
    [
        "seq 3000000; echo ERROR; seq 3000000",
        "echo ERROR | tee -a log >/dev/null",
        "echo elsewhere >other; echo ERROR >>log",
        "seq 99; sleep 0.2; : >log; echo ERROR; echo more",
        "echo ERROR | cat",
    ],
)
def test_a_job_without_a_neighbour_fails_however_its_line_gets_there(headway, tmp_path, script):
    line = f"{HEADWAY} run --tag=job --fail-on=^ERROR -- sh -c '{script}' >>log 2>>log"
    subprocess.run(line, shell=True, cwd=tmp_path)
    assert headway.json("show", "job")["outcome"] == "failed"


@pytest.mark.slow
def test_the_search_goes_on_when_the_relay_has_been_killed(headway, spawn):
    script = "kill -9 $PPID; sleep 0.3; echo ERROR; read x"
    spawn(f"{HEADWAY} run --tag=job -t 4 --fail-on=^ERROR -- sh -c '{script}' >>log 2>&1", stdin=subprocess.PIPE)
    wait_until(lambda: '"failure"' in headway("show", "job", "--json").stdout)


@pytest.mark.parametrize(
    ("neighbour", "outcome"), [("ERROR of a walnut", "completed"), ("a line of walnuts", "failed")]
)
def test_of_two_lines_in_one_look_its_descriptor_tells_its_own(headway, spawn, tmp_path, neighbour, outcome):
    os.mkfifo(tmp_path / "turn")
    own = "ERROR of this job" if outcome == "failed" else "a line of the job"
    script = f"kill -STOP $PPID; echo {own}; : >turn; : <turn; kill -CONT $PPID"
    job = f"{HEADWAY} run --tag=job --fail-on=^ERROR -- sh -c '{script}'"
    spawn(f"{{ : <turn; echo {neighbour}; : >turn; }} >>log & {job} >>log 2>&1").wait(20)
    shown = headway.json("show", "job")
    assert (shown["outcome"], shown["blind"]) == (outcome, [])


def test_under_xargs_one_jobs_match_is_not_anothers(headway, tmp_path):
    (tmp_path / "work").write_text(
        "until [ -e up.ok -a -e up.ERROR ]; do : >up.$1; sleep 0.1; done; echo $1 is what this one says; sleep 0.3"
    )
    job = f"{HEADWAY} run --quiet --tag=$0 --fail-on=^ERROR -- sh work $0; :"
    subprocess.run(f"echo ok ERROR | xargs -P2 -n1 sh -c '{job}' >log 2>&1", shell=True, cwd=tmp_path, timeout=30)
    assert headway.json("show", "ok")["outcome"] == "completed" and "ERROR" not in headway("logs", "ok").stdout


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["mv log log.1; : >log", "rm log"])
def test_a_match_after_its_file_was_rotated_or_deleted_is_not_missed_in_silence(headway, spawn, tmp_path, harm):
    script = f"echo begun; sleep 1; {harm}; sleep 1; echo ERROR"
    spawn(f"{HEADWAY} run --tag=job -t 2 --fail-on=^ERROR -- sh -c '{script}' >>log 2>&1").wait(30)
    shown = headway.json("show", "job")
    assert "deleted" in str(shown["blind"]) if harm == "rm log" else shown["outcome"] == "failed"


def test_its_own_notices_do_not_cost_a_job_its_kept_log(headway, tmp_path):
    line = f"{HEADWAY} run --tag=job --pulse=0.2 -- sh -c 'echo one; until grep -q headway log; do sleep 0.1; done'"
    subprocess.run(f"{line} >>log 2>&1", shell=True, cwd=tmp_path, timeout=30)
    assert headway.ok("logs", "job") == "one"
