"""Real jobs under the installed `run`: each source must measure its kind of work, and a stuck job must get its cause.

What the measurements are worth over time is tested on recordings, in tests/corpus.
"""

import os
import re
import shlex
import sys
from contextlib import ExitStack

import pytest

from headway.core.system.identity import LINUX
from support import HEADWAY, Terminal, python, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not LINUX, reason="only Linux shows files, sockets and waits")]
THRESHOLD = 1.6
PRELUDE = "import fcntl, mmap, os, select, socket, subprocess, sys, threading, time\n"
COUNTING = "i=0; while :; do i=$((i+1)); {}; sleep 0.2; done"
CONNECT = "link = socket.create_connection(('127.0.0.1', int(open('ready').read())))\n"


def py(code):
    return shlex.join([sys.executable, "-S", "-c", PRELUDE + code])


def server(code):
    listen = "server = socket.create_server(('127.0.0.1', 0)); open('port', 'w').write(str(server.getsockname()[1]))\n"
    return py(f"{listen}os.rename('port', 'ready'); link = server.accept()[0]\n{code}")


def every(code, seconds=0.15):
    return f"for n in range(9999):\n {code}; time.sleep({seconds})"


def notifying(message):
    address = "os.environ['NOTIFY_SOCKET'].replace('@', chr(0))"
    return py(every(f"socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto({message}.encode(), {address})"))


# name: (the job, what its evidence must say, options)
WORK = {
    "redirected output": (f"({COUNTING.format('echo row $i')}) >out", "out grew to", {}),
    "a log opened for each line": (COUNTING.format("echo row $i >>out"), "out grew to", {}),
    "output held by a filter": (f"({COUNTING.format('echo row $i')}) | sort", "Bytes", {}),
    "output held by a parent": (
        py("ours, theirs = socket.socketpair()\n" + every("os.write(theirs.fileno(), b'passed')")),
        "wrote",
        {},
    ),
    "output on /dev/tty": (COUNTING.format("echo row $i >/dev/tty"), "wrote", {"tty": True, "to": ">/dev/null 2>&1"}),
    "a file filled in place": (
        py("out = open('out', 'wb', 0); out.truncate(1 << 30)\n" + every("out.write(b'x' * 9999)")),
        "out is being filled in",
        {},
    ),
    "files being removed": (
        py(every("os.remove(f'old/{n}')")),
        "removed from",
        {"beside": "mkdir old; cd old; touch $(seq 0 999) ../ready"},
    ),
    "files being removed from a folder that an argument names": (
        "old=$PWD/old; cd /; exec " + py(every("os.remove(f'{sys.argv[1]}/{n}')")) + " $old",
        "removed from old",
        {"beside": "mkdir old; cd old; touch $(seq 0 999) ../ready"},
    ),
    "modes being changed": (
        py(every("os.chmod(f'old/{n}', 0o600)")),
        "new mode",
        {"beside": "mkdir old; cd old; touch $(seq 0 999) ../ready"},
    ),
    "a new connection for each request": (
        py(every("exec(" + repr(CONNECT) + "); link.recv(1); link.close()")),
        "connection|received",
        {"beside": server("while True: link.close(); link = server.accept()[0]")},
    ),
    "commands with new arguments": (COUNTING.format('flock . -c "sleep 0.01 # item $i"'), "new arguments", {}),
    "a block of the API": (
        shlex.join(
            python(
                "import time\nfrom headway.core.api import watch\nwith watch(tag='inner') as job:\n "
                + every("job.report(count=n)").replace("\n", "\n ")
            )
        ),
        "inner: ",
        {},
    ),
    "a scan of a file just written": (
        py(
            "out = open('big', 'wb', 0); out.write(bytes(1 << 22)); time.sleep(0.5); big = open('big', 'rb', 0)\n"
            + every("big.read(999)")
        ),
        "reading big at",
        {},
    ),
    "a scan by position": (
        py("open('big', 'wb').truncate(1 << 30); big = os.open('big', 0)\n" + every("os.pread(big, 65536, n << 16)")),
        "with big open",
        {},
    ),
    "a download": (
        py(CONNECT + "while link.recv(9999): pass"),
        "received",
        {"beside": server(every("link.send(bytes(999))"))},
    ),
    "a download on a Unix socket": (
        py("link = socket.socket(socket.AF_UNIX); link.connect('ready')\nwhile link.recv(9999): pass"),
        "Unix or UDP socket",
        {
            "beside": py(
                "server = socket.socket(socket.AF_UNIX); server.bind('socket'); server.listen(); os.rename('socket', 'ready'); link = server.accept()[0]\n"
                + every("link.send(bytes(999))", 0.04)
            )
        },
    ),
    "large reads from a Unix socket": (
        py(
            "link = socket.socket(socket.AF_UNIX); link.connect('ready')\nwhile select.select([link], [], []): os.read(link.fileno(), 99999)"
        ),
        "Unix or UDP socket",
        {
            "beside": py(
                "server = socket.socket(socket.AF_UNIX); server.bind('socket'); server.listen(); os.rename('socket', 'ready'); link = server.accept()[0]\n"
                + every("link.send(bytes(9999))", 0.3)
            )
        },
    ),
    "a stream of datagrams": (
        py(
            "link = socket.socket(type=socket.SOCK_DGRAM); link.bind(('127.0.0.1', 0))\n"
            "open('port', 'w').write(str(link.getsockname()[1])); os.rename('port', 'bound')\nwhile link.recv(9999): pass"
        ),
        "Unix or UDP socket",
        {
            "beside": "touch ready; until [ -e bound ]; do sleep 0.1; done; exec "
            + py(
                "link, to = socket.socket(type=socket.SOCK_DGRAM), ('127.0.0.1', int(open('bound').read()))\n"
                + every("link.sendto(bytes(999), to)", 0.04)
            )
        },
    ),
    "a detached worker": ("(setsid sh -c 'while :; do :; done' &); sleep 99", "CPU", {}),
    "a starved worker": (
        py("os.sched_setaffinity(0, [0]); os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))\nwhile 1: pass"),
        "CPU",
        {"beside": py("os.sched_setaffinity(0, [0]); open('ready', 'w')\nwhile 1: pass")},
    ),
    "a lock whose holder works": (
        "flock lock true",
        "holds the lock, is at work",
        {"beside": f"flock lock sh -c 'touch ready; {COUNTING.format('echo row $i')} >out'"},
    ),
    "a local server at work": (
        py(CONNECT + "link.recv(1)"),
        "serves it, is at work",
        {"beside": server("out = open('out', 'wb', 0)\n" + every("out.write(bytes(999))"))},
    ),
    "sd_notify": (notifying("f'STATUS=row {n}'"), "row", {"flags": ["--sd-notify"]}),
}
# name: (the job, its cause, options)
STUCK = {
    "a costly probe between sleeps": (f"until {py('sys.exit(1)')}; do sleep 0.15; done", "polling", {}),
    "a heartbeat file that nobody named": (COUNTING.format("date +%T.%N >beat"), "polling", {}),
    "a neighbour's files": (
        COUNTING.format("echo idle"),
        "polling",
        {"beside": "touch ready; " + COUNTING.format("echo $i >f$i")},
    ),
    "a neighbour's log, beside a meter": (
        "echo part >download; " + COUNTING.format("printf '\\r5 kB %ds' $i"),
        "polling",
        {"beside": f"touch ready; ({COUNTING.format('echo row $i')}) >other.log"},
    ),
    "a watchdog ping": (notifying("'WATCHDOG=1'"), "polling", {"flags": ["--sd-notify"]}),
    "a silent server": (py(CONNECT + "select.select([link], [], [])"), "network", {"beside": server("time.sleep(99)")}),
    "a prompt": ("printf 'Sure? '; read answer", "input", {"tty": True}),
    "a prompt through select": (
        py("print('Sure? ', end='', flush=True); select.select([0], [], [])"),
        "input",
        {"tty": True},
    ),
    "a lock that is polled for": (
        COUNTING.format('echo "$PWD/lock is held by process $(cat ready)"'),
        "lock",
        {
            "beside": py(
                "lock = open('lock', 'w'); fcntl.lockf(lock, 2); open('pid', 'w').write(str(os.getpid())); os.rename('pid', 'ready'); time.sleep(99)"
            )
        },
    ),
    "an undrained pipe": ("yes | sleep 99", "pipe", {}),
    "an unclosed pipe": ("x=$(sleep 99 &)", "pipe", {}),
    "an event that never comes": (py("select.epoll().poll()"), "idle", {}),
}


@pytest.fixture
def start(spawn, tmp_path, engine):
    """Runs a job, and returns a function that reads it."""
    with ExitStack() as stack:

        def start(line, flags=(), beside=None, tty=False, to=""):
            if beside:
                spawn(beside)
                wait_until((tmp_path / "ready").exists)
            argv = [
                HEADWAY,
                "run",
                "--tag=job",
                "--quiet",
                f"--timeout-seconds={THRESHOLD}",
                *flags,
                "--",
                "sh",
                "-c",
                line,
            ]
            argv = ["sh", "-c", f'"$@" {to}', "sh", *argv] if to else argv
            terminal = stack.enter_context(Terminal(spawn, argv)) if tty else None
            if not tty:
                spawn(argv, stdout=stack.enter_context(open(os.devnull, "w")))
            wait_until(lambda: engine.store.jobs.by_tag("job"))
            return lambda: (terminal and terminal.read(), engine.job("job"))[1]

        yield start


@pytest.mark.parametrize("kind", WORK)
def test_work_is_seen(kind, start, engine):
    line, words, options = WORK[kind]
    job = start(line, **options)
    signs = lambda: [one.text for one in engine.store.evidence.of_job(job().id) if one.verdict != "noise"]  # noqa: E731
    wait_until(lambda: re.search(words, "\n".join(signs())))


@pytest.mark.parametrize("kind", STUCK)
def test_a_stuck_job_stalls_with_its_cause(kind, start, engine):
    line, cause, options = STUCK[kind]
    job = start(line, **options)
    wait_until(lambda: job().state == "stalled")
    wait_until(lambda: engine.store.looks.get(job().id).diagnosis.cause == cause)
    assert job().live and engine.store.looks.get(job().id).blind == []
