"""`logs`, and `run --detach`."""

import os
import subprocess

import pytest

from support import HEADWAY, Terminal, wait_until

GATE = "until [ -e go ]; do sleep 0.05; done"


@pytest.mark.parametrize("redirection", ["2>&1 | cat >/dev/null", ">out 2>&1"])
@pytest.mark.parametrize("count", [5002, 330_000, 500_000, 3_000_000])
@pytest.mark.slow
def test_both_ends_of_a_log_are_kept_unbroken(headway, tmp_path, redirection, count):
    subprocess.run(f"{HEADWAY} run --tag=job -- seq {count} {redirection}", shell=True, cwd=tmp_path)
    head, gap, tail = headway.ok("logs", "job").partition("\n[… some output is not kept …]\n")
    first, last = ([*map(int, part.split())] for part in (head, tail))
    assert first == [*range(1, len(first) + 1)] and last == [*range(count - len(last) + 1, count + 1)]
    assert (len(head) >> 10, len(tail) >> 10) == (255, 2047) if gap else len(first) == count <= 330_000


def test_logs_are_plain_whole_lines_and_masked_at_the_end(headway):
    text = r"\033[31mred\033[0m\t\033]0;title\007x\n10%%\r99%%\n\npassword=walnut\n%03000d"
    tag = headway.ok("run", "--detach", "--", "printf", text, "0")
    headway.ok("wait", tag)
    assert headway.json("logs")["lines"] == ["red\tx", "99%", "", "password=***", "0" * 3000]
    assert headway.ok("logs", "-n2").split() == ["password=***", "0" * 3000]


def test_follow_prints_every_line_once_and_ends_with_the_job(headway, tmp_path):
    headway.start(
        "run",
        "--tag=job",
        "sh",
        "-c",
        f"echo first; {GATE}; printf last >&2",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    wait_until(lambda: headway.json("list"))
    follower = headway.start("logs", "job", "--follow", stdout=subprocess.PIPE, text=True)
    assert follower.stdout.readline() == "first\n"
    (tmp_path / "go").touch()
    assert (follower.stdout.read(), follower.wait()) == ("last\n", 0)
    assert headway.ok("logs", "job", "--follow") == "last"


def test_follow_shows_an_unfinished_line_on_a_terminal_and_tears_none_in_a_pipe(headway, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    tag = headway.ok("run", "--detach", "sh", "-c", f"echo first; printf 'Go on? '; {GATE}; echo yes")
    piped = headway.start("logs", tag, "--follow", stdout=subprocess.PIPE, text=True)
    assert piped.stdout.readline() == "first\n"
    with Terminal(spawn, [HEADWAY, "logs", tag, "--follow"]) as terminal:
        terminal.expect("Go on?")
        (tmp_path / "go").touch()
        assert b"\r\x1b[KGo on? yes\r\n" in terminal.finish()[1]
    assert piped.stdout.read() == "Go on? yes\n"


def test_a_job_with_no_log_says_why(headway):
    headway.ok("run", "echo", "data")
    done = headway("logs")
    assert (done.returncode, done.stdout) == (0, "") and "--keep-output" in done.stderr


def test_a_detached_job_keeps_its_folder_and_its_other_descriptors(headway, tmp_path):
    reading, writing = os.pipe()
    script = f"pwd; cat; echo x >/dev/fd/{writing}; {GATE}; echo oops >&2; exit 3"
    job = headway.json("run", "--detach", "sh", "-c", script, pass_fds=[writing])
    os.close(writing)
    assert (job["state"], job["tty"], os.read(reading, 1)) == ("armed", None, b"x")
    (tmp_path / "go").touch()
    assert headway("wait", job["tag"]).returncode == 1
    assert headway.ok("logs", job["tag"]).split() == [str(tmp_path), "oops"]


@pytest.mark.parametrize(("flags", "code"), [(["--tag=taken"], 1), (["-t0"], 2), (["--home=/dev/null/x"], 1)])
def test_a_job_that_cannot_be_kept_is_not_detached(headway, tmp_path, flags, code):
    headway.ok("arm", "--tag=taken")
    done = headway("run", "--detach", *flags, "touch", "ran")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1) and not (tmp_path / "ran").exists()
