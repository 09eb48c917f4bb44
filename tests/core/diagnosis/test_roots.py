"""The diagnosis of real stuck programs names the root of the wait, and a next step that fits."""

import os
import re
import shutil
import signal
import socket
import subprocess

import pytest

from headway.core.model import ArmRequest
from headway.core.sampling.on_request import inspect_process
from headway.core.system.current import this_system
from headway.core.system.identity import LINUX
from headway.core.watcher.scheduler import Watcher
from support import Terminal, python, wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="only Linux shows waits")
PRELUDE = "import asyncio, ctypes, fcntl, multiprocessing, os, select, socket, subprocess, sys, threading, time\n"
SERVER = "server = socket.create_server(('127.0.0.1', 0))\n"
# Its server is a detached process, and so no part of the job.
SERVED = f"""{SERVER}address = server.getsockname()
if not os.fork():
    os.fork() and os._exit(0)
    link = server.accept()[0]; time.sleep(0.05); link.send(b'hello'); time.sleep(99)
os.wait(); server.close(); link = socket.create_connection(address); link.recv(9)
"""
MUTEXES = """libc = ctypes.CDLL(None); a, b = (ctypes.create_string_buffer(64) for _ in 'ab')
def take(first, second): libc.pthread_mutex_lock(first); time.sleep(0.1); libc.pthread_mutex_lock(second)
threading.Thread(target=take, args=(a, b)).start(); take(b, a)"""

# name: (the program, its cause, what its summary and next step must say, whether it is blocked)
STUCK = {
    "a request to its own server": (
        f"{SERVER}link = socket.create_connection(server.getsockname()); served = server.accept()[0]; select.select([server, link, served], [], [])",
        "listening",
        "is its own client there.*its request and its handler",
        False,
    ),
    "a pipe whose other end it holds itself": (
        "os.read(os.pipe()[0], 1)",
        "pipe",
        "only it holds.*Close the pipe's other end",
        True,
    ),
    "a pipe that its waiting parent does not read": (
        "subprocess.Popen(['seq', '999999'], stdout=-1).wait()",
        "pipe",
        r"^seq .* waits for it to exit\. That is a deadlock.*communicate",
        True,
    ),
    "a lock that its own parent holds": (
        "os.execvp('flock', ['flock', 'lock', 'flock', 'lock', 'true'])",
        "lock",
        "That is a deadlock",
        True,
    ),
    "a lock that its parent holds while another child works on": (
        "os.execvp('sh', ['sh', '-c', 'exec 9>lock; flock 9; flock lock true 9>&- & sleep 99 9>&-; :'])",
        "lock",
        r"sleep \(pid \d+\), which sleeps",
        False,
    ),
    "two locks taken in two orders": (
        "first, second = ('ab', 'ba')[not os.fork()]; one, two = open(first, 'w'), open(second, 'w')\n"
        "fcntl.flock(one, 2); time.sleep(0.2); fcntl.flock(two, 2)",
        "lock",
        r"lock on \S+/[ab], .* in turn waits for a lock on .* That is a deadlock",
        True,
    ),
    "two mutexes": (
        MUTEXES,
        "threads",
        r"thread (\d+) waits for a mutex that thread \d+ holds, .* thread \1 holds",
        True,
    ),
    "a child's server, beside its parent's finished request": (
        SERVED
        + "child = subprocess.Popen([sys.executable, '-c', 'import socket; s = socket.create_server((\"127.0.0.1\", 0)); s.accept()'])\n"
        "select.select([link], [], [])",
        "listening",
        "close the server",
        False,
    ),
    "a server that accepts nothing": (
        f"{SERVER}address = server.getsockname()\nif not os.fork(): os.fork() and os._exit(0); time.sleep(99)\n"
        "os.wait(); server.close(); socket.create_connection(address).recv(1)",
        "network",
        r"\(pid \d+\) has not accepted the connection",
        False,
    ),
    "a pool whose worker was killed": (
        "def work(_): time.sleep(0.3); os.kill(os.getpid(), 9)\nmultiprocessing.get_context('fork').Pool(2).apply(work, [0])",
        "threads",
        "workers only wait for work.* (gone|vanished)",
        False,
    ),
    "a queue whose producer crashed": (
        "context = multiprocessing.get_context('fork'); queue = context.SimpleQueue()\n"
        "context.Process(target=os._exit, args=[3]).start(); queue.get()",
        "pipe",
        "died with exit status 3",
        True,
    ),
    "an asyncio queue that nobody empties": (
        "async def main(): queue = asyncio.Queue(); queue.put_nowait(1); await queue.join()\nasyncio.run(main())",
        "idle",
        "no timer and no connection.*task_done",
        False,
    ),
    "a lock that is polled for": (
        "os.system('flock lock sleep 99 & sleep 0.1'); lock = open('lock')\nwhile True:\n"
        " try: fcntl.flock(lock, 6); fcntl.flock(lock, 8)\n except OSError: pass\n time.sleep(0.05)",
        "lock",
        r"polls for a lock on \S+/lock, held by flock",
        False,
    ),
    "a server that is polled": (
        SERVED + "while True: link.send(b'?'); time.sleep(0.05)",
        "polling",
        r"It polls 127\.0\.0\.1:\d+.* python -u",
        False,
    ),
    "a sleep under its own lock": ("os.execvp('flock', ['flock', 'lock', 'sleep', '99'])", "sleeping", "^sleep", False),
    "a script that logs through tee": (
        "os.execvp('bash', ['bash', '-c', 'exec > >(cat); \"$0\" -c \"import signal; signal.sigwait([10])\" >&2; :', sys.executable])",
        "pipe",
        "That waits for python.*, which waits for an event",
        False,
    ),
    "a sleeping parent's idle helper": (
        "subprocess.Popen([sys.executable, '-c', 'import threading; threading.Event().wait()']); time.sleep(99)",
        "sleeping",
        "",
        False,
    ),
    "an event that a signal's handler sets": (
        "import signal; done = threading.Event(); signal.signal(15, lambda *_: done.set()); done.wait()",
        "threads",
        "",
        False,
    ),
    "an event that nothing sets": ("threading.Event().wait()", "threads", "", True),
    "workers whose results their joining parent does not read": (
        "context = multiprocessing.get_context('fork'); queue = context.SimpleQueue()\n"
        "workers = [context.Process(target=queue.put, args=[bytes(999999)]) for _ in 'ab']\n"
        "[one.start() for one in workers]; [one.join() for one in workers]",
        "pipe",
        "waits for it to exit",
        True,
    ),
    "a loop that polls, beside its own server": (
        "os.execvp('sh', ['sh', '-c', '\"$0\" -m http.server -b 127.0.0.1 0 & until [ -e up ]; do sleep 0.05; done', sys.executable])",
        "polling",
        "Its loop tests for up",
        False,
    ),
    "a deadlock beside a library's thread": (
        "threading.Thread(target=threading.Event().wait, args=[99]).start(); threading.Event().wait()",
        "threads",
        "only a library's background thread",
        False,
    ),
    "a stopped child": ("subprocess.run(['sh', '-c', 'kill -STOP $$'])", "stopped", "kill -CONT", True),
    "a whole job that is stopped": ("os.kill(os.getpid(), 19)", "stopped", "kill -CONT", False),
}


def diagnosis_once(pid, cause, words=""):
    """The program may not have got as far as its wait."""
    found = []

    def says_it():
        found.append(one := inspect_process(pid).diagnosis)
        return one.cause == cause and re.search(words, f"{one.summary} {one.next_step}")

    try:
        wait_until(says_it)
    except AssertionError:
        raise AssertionError(found[-1].replace(stacks=())) from None
    return found[-1]


@pytest.mark.parametrize("kind", STUCK)
def test_the_root_is_named(spawn, kind):
    code, cause, words, is_blocked = STUCK[kind]
    diagnosis = diagnosis_once(spawn(python(PRELUDE + code), stdout=subprocess.PIPE).pid, cause, words)
    assert (diagnosis.endless_since is not None) == is_blocked and "headway why" not in diagnosis.next_step


def test_a_stop_for_using_the_terminal_is_not_cured_by_continuing(spawn):
    with Terminal(spawn, ["sh", "-c", "timeout 99 stty -echo; :"]) as terminal:
        assert "kill -CONT" not in diagnosis_once(terminal.process.pid, "stopped", "SIGTTOU").next_step


def test_a_thread_that_forwards_the_keyboard_is_no_prompt(spawn):
    code = SERVED + "threading.Thread(target=os.read, args=(0, 1)).start(); link.send(b'build'); link.recv(1)"
    with Terminal(spawn, python(PRELUDE + code)) as terminal:
        diagnosis_once(terminal.process.pid, "network", "waits for data")


def test_the_chain_leads_out_of_the_job_to_its_end(spawn, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = (
            f"lock = open('lock', 'w'); fcntl.flock(lock, 2); link = socket.create_connection({server.getsockname()})"
        )
        holder = spawn(python(f"{PRELUDE}{code}\ndef fetch(): link.recv(1)\nfetch()"))
        with server.accept()[0]:
            diagnosis = diagnosis_once(spawn("exec flock lock true").pid, "lock", r"in turn waits for data from 127")
    assert diagnosis.holder_pid == holder.pid and "kill" not in diagnosis.next_step
    assert diagnosis.stacks[0]["frames"][0]["function"] == "fetch"


@pytest.mark.skipif(not shutil.which("java"), reason="needs a JDK")
def test_a_java_deadlock_is_told_from_a_java_sleep(spawn, tmp_path):
    (tmp_path / "Job.java").write_text("""public class Job {
        static void nap(int millis) { try { Thread.sleep(millis); } catch (Exception e) {} }
        static void take(Object a, Object b) { synchronized (a) { nap(200); synchronized (b) {} } }
        public static void main(String[] words) {
            System.out.println();
            if (words.length > 0) nap(99000);
            new Thread(() -> take("a", "b")).start(); take("b", "a");
        }}""")
    jobs = [
        spawn(["java", "-XX:TieredStopAtLevel=1", "Job.java", *more], stdout=subprocess.PIPE) for more in ([], ["nap"])
    ]
    assert [job.stdout.readline() for job in jobs] == [b"\n", b"\n"]
    diagnosis_once(jobs[0].pid, "threads", f"jcmd {jobs[0].pid} Thread.print")
    diagnosis_once(jobs[1].pid, "sleeping")


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="it needs a network namespace of its own")
def test_a_dead_peer_is_told_from_a_slow_one(spawn):
    code = f"""{PRELUDE}
from headway.core.sampling.on_request import inspect_process
os.system('ip link set lo up')
{SERVER}link = socket.create_connection(server.getsockname()); far_end = server.accept()[0]
if not (child := os.fork()):
    far_end.close(); server.close(); link.recv(1); link.send(b'query'); link.recv(1)
link.close(); far_end.send(b'1'); far_end.recv(9)
print(inspect_process(child).diagnosis.summary)
os.kill(child, 9)
link = socket.create_connection(server.getsockname()); far_end = server.accept()[0]
os.system('ip link set lo down')
if not (child := os.fork()):
    far_end.close(); server.close(); link.send(b'query'); link.recv(1)
while 'cut off' not in (summary := inspect_process(child).diagnosis.summary): pass
print(summary); os.kill(child, 9)"""
    slow, dead = subprocess.check_output(["unshare", "--net", *python(code)], text=True, timeout=40).splitlines()
    assert "waits for data" in slow and "cut off" not in slow and "acknowledged nothing" in dead


def test_a_wait_that_cannot_end_is_blocked_long_before_its_threshold(spawn, engine, clock, tmp_path):
    holder = spawn(
        python(f"{PRELUDE}fcntl.flock(lock := open('lock', 'w'), 2); os.kill(os.getpid(), 19); time.sleep(99)")
    )
    wait_until(lambda: this_system().stat(holder.pid).state == "stopped")
    job, watcher = engine.arm(ArmRequest(pid=spawn("exec flock lock true").pid)).job, Watcher(engine)

    def incidents_after(seconds):
        clock.advance(seconds)
        watcher.look_at_all()
        return list(engine.job(job.tag).open_incidents)

    wait_until(
        lambda: (
            not incidents_after(1)
            and engine.store.looks.get(job.id).diagnosis
            and engine.store.looks.get(job.id).diagnosis.endless_since
        )
    )
    assert (incidents_after(8), incidents_after(2)) == ([], ["blocked"]) and engine.job(job.tag).state == "armed"
    os.kill(holder.pid, signal.SIGCONT)
    wait_until(lambda: incidents_after(1) == [])
    assert engine.store.incidents.diagnosis(1).holder_pid == holder.pid
