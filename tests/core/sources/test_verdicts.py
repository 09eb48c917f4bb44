"""Real jobs of each kind under the installed `run`. A stuck one must stall with its cause; a healthy one never."""

import os
import shlex
import sys
import time
from contextlib import ExitStack

import pytest

from headway.core.system.identity import LINUX
from support import HEADWAY, Terminal, wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="only Linux shows files, sockets and waits")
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


# name: (the job, the source that must vouch for it, options)
HEALTHY = {
    "new lines": (COUNTING.format("echo row $i"), "output", {}),
    "a bar on a terminal": (COUNTING.format("printf '\\r%d/999' $i"), "output", {"tty": True}),
    "redirected output": (f"({COUNTING.format('echo row $i')}) >out", "open files", {}),
    "a log opened for each line": (COUNTING.format("echo row $i >>out"), "open files", {}),
    "output held by a filter": (f"({COUNTING.format('echo row $i')}) | sort", "open files", {}),
    "rare short writes after some output": (
        "echo start; " + COUNTING.format("sleep 0.9; echo $i >part$i"),
        "open files",
        {},
    ),
    "a binary export": (py("out = open('out', 'wb', 0)\n" + every("out.write(bytes(999))")), "open files", {}),
    "a file filled in place": (
        py("out = open('out', 'wb', 0); out.truncate(1 << 30)\n" + every("out.write(b'x' * 9999)")),
        "open files",
        {},
    ),
    "a scan of a file just written": (
        py(
            "out = open('big', 'wb', 0); out.write(bytes(1 << 22)); time.sleep(0.5); big = open('big', 'rb', 0)\n"
            + every("big.read(999)")
        ),
        "open files",
        {},
    ),
    "a scan by position": (
        py("open('big', 'wb').truncate(1 << 30); big = os.open('big', 0)\n" + every("os.pread(big, 65536, n << 16)")),
        "open files",
        {},
    ),
    "a download": (
        py(CONNECT + "while link.recv(9999): pass"),
        "network",
        {"beside": server(every("link.send(bytes(999))"))},
    ),
    "an upload": (
        py(CONNECT + every("link.send(bytes(999))")),
        "network",
        {"beside": server("while link.recv(9999): pass")},
    ),
    "data passed between its processes": (
        py(
            "ours, theirs = socket.socketpair()\nif os.fork():\n while os.read(ours.fileno(), 9999): pass\n"
            + every("os.write(theirs.fileno(), bytes(2000))")
        ),
        "open files",
        {},
    ),
    "a download on a Unix socket": (
        py("link = socket.socket(socket.AF_UNIX); link.connect('ready')\nwhile link.recv(9999): pass"),
        "process",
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
        "process",
        {
            "beside": py(
                "server = socket.socket(socket.AF_UNIX); server.bind('socket'); server.listen(); os.rename('socket', 'ready'); link = server.accept()[0]\n"
                + every("link.send(bytes(9999))", 0.3)
            )
        },
    ),
    "a detached worker": ("(setsid sh -c 'while :; do :; done' &); sleep 99", "process", {}),
    "short-lived workers": ("while :; do env true; done", "process", {}),
    "a starved worker": (
        py("os.sched_setaffinity(0, [0]); os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))\nwhile 1: pass"),
        "process",
        {"beside": py("os.sched_setaffinity(0, [0]); open('ready', 'w')\nwhile 1: pass")},
    ),
    "a lock whose holder works": (
        "flock lock true",
        "process",
        {"beside": f"flock lock sh -c 'touch ready; {COUNTING.format('echo row $i')} >out'"},
    ),
    "a local server at work": (
        py(CONNECT + "link.recv(1)"),
        "process",
        {"beside": server("out = open('out', 'wb', 0)\n" + every("out.write(bytes(999))"))},
    ),
    "a folder that appears later": (
        "sleep 99",
        "paths",
        {
            "flags": ["--watch", "out"],
            "beside": "touch ready; " + COUNTING.format("mkdir -p out/.git; echo x >out/.git/$i"),
        },
    ),
    "a rotating log": (
        "sleep 99",
        "logs",
        {
            "flags": ["--log", "log"],
            "beside": "touch ready; " + COUNTING.format("echo row $i >>log; [ $((i % 3)) = 0 ] && mv log log.1"),
        },
    ),
    "sd_notify": (notifying("f'STATUS=row {n}'"), "reports", {"flags": ["--sd-notify"]}),
}
# name: (the job, its cause, options)
STUCK = {
    "a long sleep": ("echo start; sleep 99", "sleeping", {}),
    "retries": (COUNTING.format('echo "$(date) refused (attempt $i)"'), "polling", {}),
    "a spinner": (
        py(every("print('\\r' + '|/-'[n % 3], f'{n / 7:.1f}s', end='', flush=True)")),
        "polling",
        {"tty": True},
    ),
    "a costly probe between sleeps": (f"until {py('sys.exit(1)')}; do sleep 0.15; done", "polling", {}),
    "a heartbeat file": (COUNTING.format("date +%s.%N >beat"), "polling", {"flags": ["--watch", "."]}),
    "a heartbeat file that nobody named": (COUNTING.format("date +%T.%N >beat"), "polling", {}),
    "touch": (COUNTING.format("touch beat"), "polling", {"flags": ["--watch", "."]}),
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
    "rereading": (py("open('big', 'wb').write(bytes(99999))\n" + every("open('big', 'rb').read()")), "polling", {}),
    "a watchdog ping": (notifying("'WATCHDOG=1'"), "polling", {"flags": ["--sd-notify"]}),
    "a silent server": (py(CONNECT + "select.select([link], [], [])"), "network", {"beside": server("time.sleep(99)")}),
    "keep-alives": (
        py(CONNECT + "while link.recv(99): pass"),
        "network",
        {"beside": server(every("link.send(b'ping')"))},
    ),
    "a server with no clients": (py("socket.create_server(('127.0.0.1', 0)).accept()"), "listening", {}),
    "a prompt": ("printf 'Sure? '; read answer", "input", {"tty": True}),
    "a prompt through select": (
        py("print('Sure? ', end='', flush=True); select.select([0], [], [])"),
        "input",
        {"tty": True},
    ),
    "an idle lock holder": ("flock lock true", "lock", {"beside": "flock lock sh -c 'touch ready; sleep 99'"}),
    "a deadlock": (
        py("lock = threading.Lock(); lock.acquire(); threading.Thread(target=lock.acquire).start(); lock.acquire()"),
        "threads",
        {},
    ),
    "a stopped child": ("sh -c 'kill -STOP $$'; :", "stopped", {}),
    "an undrained pipe": ("yes | sleep 99", "pipe", {}),
    "an unclosed pipe": ("x=$(sleep 99 &)", "pipe", {}),
    "an event that never comes": (py("select.epoll().poll()"), "idle", {}),
}


@pytest.fixture
def start(spawn, tmp_path, engine):
    """Runs a job, and returns a function that reads it."""
    with ExitStack() as stack:

        def start(line, flags=(), beside=None, tty=False):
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
            terminal = stack.enter_context(Terminal(spawn, argv)) if tty else None
            if not tty:
                spawn(argv, stdout=stack.enter_context(open(os.devnull, "w")))
            wait_until(lambda: engine.store.jobs.by_tag("job"))
            return lambda: (terminal and terminal.read(), engine.job("job"))[1]

        yield start


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_job_never_stalls(kind, start, engine):
    line, source, options = HEALTHY[kind]
    job = start(line, **options)
    first = job()
    wait_until(lambda: job().state != "armed" or job().reset_mono > first.reset_mono + 1.4 * THRESHOLD)
    assert job().state == "armed" and not job().reviewed
    evidence = engine.store.evidence.of_job(first.id)
    assert source in {one.source for one in evidence if one.verdict != "noise" and one.at > time.time() - THRESHOLD}


@pytest.mark.parametrize("kind", STUCK)
def test_a_stuck_job_stalls_with_its_cause(kind, start, engine):
    line, cause, options = STUCK[kind]
    job = start(line, **options)
    wait_until(lambda: job().state == "stalled")
    wait_until(lambda: engine.store.looks.get(job().id).diagnosis.cause == cause, timeout=3)
    assert job().live and engine.store.looks.get(job().id).blind == []
