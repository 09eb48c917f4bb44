"""The checks that `.ci/guest` runs as an ordinary user. Arguments select them by the start of their names."""

import json
import os
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

from rig import JOBS, Rig, await_count, blocked_pid, call, eventually, headway, image, inside, output, read

CHECKS = {}
SPIN = ("sh", "-c", "while :; do :; done")
SLEEP = ("sleep", "99999999")


def check(function):
    CHECKS[function.__name__.replace("_", "-")] = function
    return function


def cause(name):
    return f"the cause {name}", lambda diagnosis: diagnosis["cause"] == name


def says(text, key="summary"):
    pattern = rf"(?<!\d){re.escape(str(text))}(?!\d)"
    return f"{text!r} in {key}", lambda diagnosis: re.search(pattern, str(diagnosis.get(key)))


def stack_of(pid, function):
    def holds(diagnosis):
        return any(stack["pid"] == pid and function in str(stack["frames"]) for stack in diagnosis.get("stacks") or ())

    return f"a stack of pid {pid} in {function}", holds


def assert_closed(pid):
    """The readers are children: this process is the job's ancestor, which Yama lets in."""
    for argv in (
        ("py-spy", "dump", "--nonblocking", "--pid", pid),
        ("cat", f"/proc/{pid}/mem"),
        ("cat", f"/proc/{pid}/syscall"),
    ):
        done = call(*argv)
        is_denied = done.returncode and re.search("permission denied|not permitted", done.stderr, re.IGNORECASE)
        assert is_denied, f"{done.args} was not denied:\n{done.stdout}{done.stderr}"


def parent_of(pid):
    return int(read(f"/proc/{pid}/stat").rpartition(")")[2].split()[1])


@check
def yama_control(rig):
    """Without Headway: an ancestor may look and a sibling may not, so it is Yama that denies."""
    assert os.getuid() != 0 and read("/proc/sys/kernel/yama/ptrace_scope") == "1\n"
    rig.start("python3", JOBS / "deadlock.py")
    pid = blocked_pid()
    assert read(f"/proc/{pid}/syscall")
    assert_closed(pid)


@check
def yama_deadlock(rig):
    rig.run("sh", "-c", f"python3 '{JOBS}/deadlock.py' parent; :")
    pid = blocked_pid()
    rig.await_stall()
    for command in ("show", "why"):
        rig.expect(command, cause("threads"), says("transfer", "where"), stack_of(pid, "transfer"))
    # The child, its parent and the shell, after Headway has looked at them.
    for _ in range(3):
        assert_closed(pid)
        pid = parent_of(pid)


@check
def yama_timed_wait(rig):
    rig.run("sh", "-c", f"python3 '{JOBS}/timed_wait.py'; :")
    blocked_pid()
    rig.await_stall()
    for command in ("show", "why"):
        rig.expect(command, cause("sleeping"))


@check
def yama_armed(rig):
    rig.start("python3", JOBS / "deadlock.py")
    rig.arm("--pid", blocked_pid())
    rig.await_stall()
    no_stacks = "an empty list of stacks", lambda diagnosis: not diagnosis.get("stacks")
    for command in ("show", "why"):
        rig.expect(command, cause("unknown"), no_stacks, says("headway run", "next_step"))


@check
def yama_doctor(rig):
    answer = json.dumps(headway("doctor"))
    assert "ptrace_scope" in answer, answer


@check
def cgroup_throttled(rig):
    cgroup = rig.cgroup("cpu.max", "2000 100000")
    rig.start(*inside(cgroup, *SPIN))
    await_count(cgroup / "cpu.stat", "nr_throttled")
    rig.arm("--cgroup", cgroup)
    rig.expect("why", says("throttled"))


@check
def cgroup_memory_high(rig):
    cgroup = rig.cgroup("memory.high", "24M")
    rig.start(*inside(cgroup, "python3", JOBS / "grow.py"))
    await_count(cgroup / "memory.events", "high")
    rig.arm("--cgroup", cgroup)
    rig.expect("why", says("short of memory"))


@check
def cgroup_worker_killed(rig):
    cgroup = rig.cgroup("memory.max", "160M")
    rig.run("python3", JOBS / "grow.py", "pool", cgroup=cgroup)
    await_count(cgroup / "memory.events", "oom_kill")
    rig.await_stall()
    rig.expect("show", says("memory"))


@check
def docker_computing(rig):
    timeout = 6
    rig.run("docker", "run", "--rm", "--network", "none", image(), *SPIN, timeout=timeout)
    rig.contained_pid(*SPIN)
    # Under emulation, starting the container may itself outlast the timeout.
    headway("heartbeat", rig.tag, "--note", "it has started")
    headway("wait", rig.tag, "--for", 2 * timeout, exits=4)

    def attempt():
        evidence = headway("show", rig.tag)["evidence"]
        texts = [entry["text"] for entry in evidence if re.search(r"\bcontainer\b", entry["text"])]
        assert texts, f"no evidence names the container:\n{json.dumps(evidence)}"
        print(f"     evidence: {texts[0]}")

    eventually(attempt)


@check
def docker_as_root(rig):
    rig.run("docker", "run", "--rm", "--network", "none", image(), *SLEEP)
    pid = rig.contained_pid(*SLEEP)
    rig.await_stall()
    rig.expect("show", cause("unknown"), says("container"), says(pid))


@check
def docker_own_user(rig):
    """The kernel shows the wait channel of the user's own process, which it hides for a container's root."""
    rig.run("docker", "run", "--rm", "--network", "none", "--user", f"{os.getuid()}:{os.getgid()}", image(), *SLEEP)
    pid = rig.contained_pid(*SLEEP)
    rig.await_stall()
    rig.expect("show", cause("sleeping"), says("container"), says(pid))


@check
def docker_paused(rig):
    output("docker", "run", "--detach", "--name", "web", "--network", "none", image(), *SPIN)
    rig.contained_pid(*SPIN)
    output("docker", "pause", "web")
    rig.arm("--container", "web")
    rig.expect("why", says("frozen"))


def passes(name, tag):
    os.chdir(tempfile.mkdtemp())
    began, problem = time.monotonic(), None
    print(f"     {name}…")
    with Rig(tag) as rig:
        try:
            CHECKS[name](rig)
        except Exception as error:
            problem = str(error) if isinstance(error, AssertionError) and error.args else traceback.format_exc()
            for path in (Path("output"), Path.home() / ".local/state/headway/watcher.log"):
                if text := read(path):
                    problem += f"\n--- {path.name}\n{text[-2000:]}"
    print(f"{'FAIL' if problem else 'ok  '} {name} ({time.monotonic() - began:.0f} s)")
    if problem:
        print(problem)
    return not problem


def main(words):
    prefixes = tuple(word for word in words if word != "--list")
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in CHECKS):
            return f"no check begins with {prefix!r}; there are: {' '.join(CHECKS)}"
    names = [name for name in CHECKS if name.startswith(prefixes or "")]
    if "--list" in words:
        print(*names)
        return 0
    failed = [name for number, name in enumerate(names) if not passes(name, f"job{number}")]
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
