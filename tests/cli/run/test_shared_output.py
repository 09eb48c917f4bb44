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


@pytest.mark.parametrize(("line", "own"), [(APART, "job"), (APART, "job elsewhere"), (TOGETHER, "job")])
def test_a_neighbours_match_does_not_fail_a_job_that_writes_too(headway, tmp_path, line, own):
    assert run_both(headway, tmp_path, line, own, "walnut fails")["outcome"] == "completed"
    assert "ERROR in walnut" in (tmp_path / "log").read_text() and "walnut has" not in headway.ok("logs", "job")


@pytest.mark.parametrize(("line", "own"), [(APART, ""), (APART, "elsewhere reopens"), (TOGETHER, "")])
def test_its_own_match_among_a_neighbours_lines_fails_it(headway, tmp_path, line, own):
    shown = run_both(headway, tmp_path, line, f"job fails {own}", "walnut")
    assert shown["outcome"] == "failed" and "ERROR in job" in [one["text"] for one in shown["evidence"]]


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


def test_a_flood_from_the_job_alone_is_searched_whole(headway, tmp_path):
    script = "seq 3000000; echo ERROR; seq 3000000"
    subprocess.run(f"{HEADWAY} run --tag=job --fail-on=^ERROR -- sh -c '{script}' >>log 2>&1", shell=True, cwd=tmp_path)
    assert headway.json("show", "job")["outcome"] == "failed"


@pytest.mark.parametrize("kept", ["a line of the job\n", ""])
def test_of_two_like_lines_in_one_look_none_is_taken_on_a_guess(headway, spawn, tmp_path, kept):
    os.mkfifo(tmp_path / "turn")
    script = "kill -STOP $PPID; echo a line of the job; : >turn; : <turn; kill -CONT $PPID"
    job = f"{HEADWAY} run --tag=job --fail-on=^ERROR -- sh -c '{script}'"
    neighbour = "{ : <turn; echo a walnut, like it; : >turn; }"
    line = f"{neighbour} >>log & {job} >>log 2>&1" if kept else f"{{ {neighbour} & {job}; }} >log 2>&1"
    spawn(line).wait(20)
    assert headway("logs", "job").stdout == kept and "walnut" in (tmp_path / "log").read_text()
