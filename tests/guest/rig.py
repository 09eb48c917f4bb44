"""What the checks share: commands, waiting, cgroups, and processes and containers that end with their check."""

import json
import os
import signal
import subprocess
import tarfile
import time
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from pathlib import Path

JOBS = Path(__file__).parent / "jobs"
CGROUPS = Path("/sys/fs/cgroup/user")
# Emulation on a busy host is slow. Only a check that fails waits this long.
PATIENCE_SECONDS = 60


def call(*argv, **options):
    return subprocess.run(
        list(map(str, argv)), capture_output=True, errors="replace", timeout=2 * PATIENCE_SECONDS, **options
    )


def output(*argv, exits=0):
    done = call(*argv)
    assert done.returncode == exits, f"{done.args} exited {done.returncode}, not {exits}:\n{done.stdout}{done.stderr}"
    return done.stdout


def headway(*words, exits=0):
    return json.loads(output("headway", *words, "--json", exits=exits))


def eventually(attempt, seconds=PATIENCE_SECONDS):
    """Repeats it until its assertions hold, and returns its result."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.5)


def read(path):
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def blocked_pid():
    """The pid that the job wrote down, once it waits on a futex."""

    def attempt():
        pid = read("pid")
        assert pid and "futex" in read(f"/proc/{pid}/wchan"), "the job never came to its wait"
        return int(pid)

    return eventually(attempt)


def await_count(path, key):
    """Waits until the kernel has counted such an event, so that a fault of the rig is not taken for Headway's."""

    def attempt():
        counts = dict(map(str.split, read(path).splitlines()))
        assert int(counts[key]), f"no {key} in {path}: {counts}"

    eventually(attempt)


def inside(cgroup, *argv):
    return "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *argv


@cache
def image():
    def attempt():
        assert call("docker", "version").returncode == 0, f"dockerd does not answer:\n{read('/var/tmp/dockerd.log')}"

    eventually(attempt, 3 * PATIENCE_SECONDS)
    with tarfile.open("image.tar", "w") as archive:
        archive.add("/opt/debian/bin", "bin", recursive=False)
        archive.add("/opt/debian/bin/busybox", "bin/busybox")
        for name in ("sh", "sleep"):
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
    output("docker", "import", "image.tar", "tiny")
    return "tiny"


class Rig(ExitStack):
    """One check's job. Its tag and its cgroup's name are neutral, so they hold no word that a check looks for."""

    def __init__(self, tag):
        super().__init__()
        self.tag = tag

    def start(self, *argv):
        with open("output", "a") as log:
            process = subprocess.Popen(list(map(str, argv)), stdout=log, stderr=log, start_new_session=True)

        @self.callback
        def end():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        return process.pid

    def run(self, *argv, timeout=3, cgroup=None):
        command = ("headway", "run", "--tag", self.tag, "--timeout-seconds", timeout, "--", *argv)
        return self.start(*(inside(cgroup, *command) if cgroup else command))

    def arm(self, *flags):
        headway("arm", "--tag", self.tag, "--timeout-seconds", 3, *flags)

    def cgroup(self, limit, value):
        path = CGROUPS / self.tag
        path.mkdir()
        (path / limit).write_text(value)
        return path

    def contained_pid(self, *argv):
        """The host's pid of that command, once it runs in a container."""

        def attempt():
            for procs in Path("/sys/fs/cgroup/docker").glob("*/cgroup.procs"):
                for pid in read(procs).split():
                    if read(f"/proc/{pid}/cmdline").split("\0")[:-1] == list(argv):
                        self.callback(call, "docker", "rm", "--force", procs.parent.name)
                        return int(pid)
            raise AssertionError(f"no container runs {argv}")

        return eventually(attempt)

    def await_stall(self):
        headway("wait", self.tag, "--for", PATIENCE_SECONDS, exits=2)

    def expect(self, command, *conditions):
        """Asks `show` or `why` until the diagnosis meets every condition."""
        tries = count(1)

        def attempt():
            number = next(tries)
            diagnosis = headway(command, self.tag)["diagnosis"]
            unmet = [wanted for wanted, holds in conditions if not (diagnosis and holds(diagnosis))]
            assert not unmet, f"`{command}` lacks {', '.join(unmet)}:\n{json.dumps(diagnosis)}"
            print(f"     {command}, try {number}: {diagnosis['summary']}")

        eventually(attempt)
