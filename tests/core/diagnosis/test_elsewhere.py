"""Work that other processes do for a job counts, and is diagnosed."""

import glob
import json
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from headway.core.diagnosis import postgres as titles
from headway.core.sampling.on_request import inspect_process
from headway.core.system import cgroups, containers
from headway.core.system.identity import LINUX
from support import python, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not LINUX, reason="only Linux shows waits")]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
POSTGRES = next(iter(glob.glob("/usr/lib/postgresql/*/bin")), None)
STUB = """
#include <stdio.h>
static unsigned pid, busy, memory;
static void load(void) { FILE *file = fopen(STATE, "r"); if (file) { fscanf(file, "%u %u %u", &pid, &busy, &memory); fclose(file); } }
int nvmlInitWithFlags(int flags) { load(); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(int index, void **handle) { *handle = &pid; return 0; }
int nvmlDeviceGetUtilizationRates(void *handle, unsigned *rates) { rates[0] = busy; rates[1] = memory; return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *handle, unsigned *count, unsigned *first) {
    *count = 1; if (!first) return 7; *first = pid; return 0; }
"""


@pytest.fixture
def job(headway):
    """Starts a job, and waits until `show` says something."""

    class Job:
        def run(self, *words, **options):
            headway.start("run", "--tag=job", "--quiet", "--timeout-seconds=1.5", *words, **options)

        def shows(self, words):
            try:
                return wait_until(lambda: re.search(words, headway("show", "job").stdout))
            except AssertionError:
                raise AssertionError(headway("show", "job").stdout) from None

    return Job()


@pytest.fixture
def postgres(spawn):
    if not POSTGRES or os.geteuid():
        pytest.skip("it needs PostgreSQL, and root to start it as another user")
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        port, nobody = str(probe.getsockname()[1]), pwd.getpwnam("nobody")
        probe.close()
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        options = {"user": nobody.pw_uid, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([f"{POSTGRES}/initdb", "-N", "-A", "trust", "-U", "app", "db"], check=True, **options)
        server = spawn(
            [f"{POSTGRES}/postgres", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"], **options
        )
        psql = lambda host="127.0.0.1": [f"{POSTGRES}/psql", "-XqAt", "-h", host, "-p", port, "-U", "app", "postgres"]  # noqa: E731
        wait_until(lambda: not subprocess.run([*psql(), "-c", "create table users ()"], capture_output=True).returncode)
        yield psql, folder
        server.send_signal(3)
        server.wait()


def diagnosis_by(user, pid):
    code = f"""
        import encodings.utf_8_sig, json, os
        from headway.core.sampling.on_request import inspect_process
        inspect_process({pid})  # loads what it needs while the source is still readable
        os.chdir("/"); os.setgid({user}); os.setuid({user})
        found = inspect_process({pid}).diagnosis
        print(json.dumps({{key: getattr(found, key) for key in ("cause", "summary", "holder_pid", "next_step")}}))
    """
    return json.loads(subprocess.check_output(python(code)))


def test_postgres_is_read_by_a_user_with_no_credentials(postgres, spawn, job):
    psql, folder = postgres
    holder = spawn(psql(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    holder.stdin.write(b"begin; lock table users; select pg_backend_pid();\n")
    backend, stranger = int(holder.stdout.readline()), 60123
    words = f"ALTER TABLE is waiting for a lock, and backend {backend} is idle in a transaction"
    for host in ("127.0.0.1", folder):
        os.chmod(folder, 0o755)
        client = spawn([*psql(host), "-c", "alter table users add email text"], user=stranger, group=stranger, cwd="/")
        wait_until(lambda client=client: words in diagnosis_by(stranger, client.pid)["summary"])
    job.run(*psql(), "-c", "alter table users add name text")
    job.shows(f"job: stalled[^$]*Cause: lock.*{words}")
    wait_until(lambda: holder.stdin.write(b"select 1;\n") and "job: armed" in job.shows("job: \\w+")[0])
    holder.stdin.close()


def test_postgres_is_read_where_several_backends_may_be_the_clients(postgres, spawn):
    psql, folder = postgres
    os.chmod(folder, 0o755)
    stranger = 60123

    def session(statements):
        client = spawn(
            psql(folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            user=stranger,
            group=stranger,
            cwd="/",
        )
        client.stdin.write(f"select pg_backend_pid();\n{statements};\n".encode())
        return client, int(client.stdout.readline())

    def told(words):
        return wait_until(lambda: words in (found := diagnosis_by(stranger, client.pid))["summary"] and found)

    locker, holder = session("begin; lock table users; select 1")
    locker.stdout.readline()
    client, _ = session("table users")
    session("table users")
    found = told("one of 2 backends that all wait for a lock")
    assert (found["cause"], found["holder_pid"]) == ("lock", holder) and "terminate" not in found["next_step"]
    _, busy = session("do $$ begin loop end loop; end $$")
    assert told("one of 3 backends, with 2 of them waiting for a lock")["holder_pid"] == busy


def test_a_pools_backends_are_not_read_again_for_each_socket(postgres, spawn, monkeypatch, tmp_path):
    psql, _ = postgres
    size, reads, read = 40, [], titles.backend_of
    (tmp_path / "query").write_text("select pg_sleep(99)")
    pool = spawn([f"{POSTGRES}/pgbench", "-n", f"-c{size}", "-f", tmp_path / "query", *psql()[2:]])
    sleepers = [*psql(), "-c", "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"]
    wait_until(lambda: int(subprocess.check_output(sleepers)) == size)
    monkeypatch.setattr(titles, "backend_of", lambda system, pid: reads.append(pid) or read(system, pid))
    assert "waits for PostgreSQL" in inspect_process(pool.pid).diagnosis.summary
    assert len(reads) < size * size / 2


def test_a_parallel_worker_works_for_its_backends_client(postgres, job):
    psql, _ = postgres
    setup = (
        "create table numbers as select generate_series(1, 200000) n;"
        "set parallel_setup_cost = 0; set min_parallel_table_scan_size = 0; set parallel_leader_participation = off;"
        "set max_parallel_workers_per_gather = 2; set jit = off;"
        "create function spin(int) returns bool parallel safe cost 9999 language plpgsql as 'begin loop end loop; end'"
    )
    job.run(*psql(), "-c", setup, "-c", "select count(*) from numbers where spin(n)")
    backend = job.shows(r"whose backend (\d+) runs its SELECT")[1]
    job.shows(rf"job: armed[^$]*postgres \(pid (?!{backend}\))\d+\), which serves it, is at work")


def test_a_file_that_is_polled_counts_while_it_advances(job, spawn, tmp_path):
    writer = spawn("i=0; while :; do i=$((i+1)); echo built $i >>build.log; sleep 0.2; done")
    job.run("sh", "-c", "until grep -q DONE build.log; do sleep 0.1; done")
    job.shows("whatever writes the file that it polls is at work")
    writer.kill()
    job.shows(f"job: stalled[^$]*It polls {tmp_path}/build.log")


def test_the_tasks_of_a_local_srun_are_the_jobs_own(job, spawn, tmp_path):
    """Two stand-ins that are related as Slurm's are: only by the port in the task's environment."""
    rename = "from headway.core.system.own_process import rename; import os, socket, subprocess; rename({!r})\n"
    listen = "s = socket.create_server(('127.0.0.1', 0)); open('p', 'w').write(str(s.getsockname()[1])); os.rename('p', 'port'); s.accept()"
    job.run(*python(rename.format("srun") + listen))
    wait_until((tmp_path / "port").exists)
    task = "subprocess.run(['sh', '-c', 'until [ -e rest ]; do :; done; exec sleep 99'], env={'SLURM_SRUN_COMM_PORT': open('port').read()})"
    spawn(python(rename.format("slurmstepd") + task))
    job.shows("in the tasks of srun: .*CPU")
    (tmp_path / "rest").touch()
    job.shows("job: stalled[^$]*Cause: sleeping. In the tasks of srun, sleep")


@pytest.fixture
def cgroup():
    if "" not in cgroups.mounts() or not os.access(cgroups.mounts()[""][1], os.W_OK):
        pytest.skip("it needs to make a cgroup of version 2")
    (folder := Path(cgroups.mounts()[""][1], f"test-{uuid.uuid4().hex}")).mkdir()
    yield folder
    (folder / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    folder.rmdir()


def test_a_cgroup_counts_and_is_seen_to_be_frozen(cgroup, headway, job, spawn):
    headway.ok("arm", "--tag=job", "--timeout-seconds=1.5", "--cgroup", cgroup)
    spawn(
        f"echo $$ >{cgroup}/cgroup.procs; exec {python('')[0]} -c \"import time\nout = open('out', 'wb', 0)\nwhile True: out.write(bytes(999)); time.sleep(0.1)\""
    )
    job.shows("progress +elsewhere +in cgroup")
    (cgroup / "cgroup.freeze").write_text("1")
    job.shows("job: stalled[^$]*Cause: stopped.* is frozen")
    assert "is frozen" in headway.json("why", "job")["summary"]


@as_root
@pytest.mark.skipif(not (shutil.which("runc")), reason="needs runc")
def test_a_container_is_found_by_its_name_and_its_pids_are_the_readers(headway, job, spawn, tmp_path):
    name = f"test-{uuid.uuid4().hex[:8]}"
    (tmp_path / "rootfs").mkdir()
    subprocess.run(["runc", "spec"], cwd=tmp_path, check=True)
    spec = json.loads((tmp_path / "config.json").read_text())
    spec["process"] |= {"terminal": False, "args": ["/usr/bin/sleep", "99"]}
    spec["mounts"] += [
        {"destination": path, "type": "bind", "source": path, "options": ["rbind", "ro"]}
        for path in ("/usr", "/lib", "/lib64")
        if os.path.exists(path)
    ]
    (tmp_path / "config.json").write_text(json.dumps(spec))
    headway.ok("arm", "--tag=job", "--timeout-seconds=1", "--container", name)
    job.shows(f"Blind: elsewhere: no container {name}")
    try:
        spawn(["runc", "run", name])
        pid = job.shows(rf"Cause: sleeping. In container {name}, sleep \(pid (\d+)\)")[1]
        assert int(pid) == json.loads(subprocess.check_output(["runc", "state", name]))["pid"]
    finally:
        subprocess.run(["runc", "delete", "--force", name], check=False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("docker -H unix:///a run img", True),
        ("podman container run img", True),
        ("podman --cgroup-manager cgroupfs --runtime crun run img", True),
        ("docker --tlsverify --tlscacert ca.pem run img", True),
        ("docker exec web npm run build", False),
    ],
)
def test_only_run_starts_a_container(line, expected):
    assert containers.is_run(line.split()) == expected


def test_a_jobs_own_lock_comes_before_its_cgroup(cgroup, job, spawn):
    spawn(f"echo $$ >{cgroup}/cgroup.procs; exec sleep 99")
    job.run("--cgroup", cgroup, "flock", "lock", "flock", "lock", "true")
    job.shows("job: stalled[^$]*Cause: lock. flock")


@pytest.mark.parametrize("flag", ["--container=-x", "--container=a b", "--cgroup=/"])
def test_what_cannot_be_a_container_or_cgroup_is_refused(headway, flag):
    done = headway("arm", flag)
    assert done.returncode == 2 and flag.partition("=")[0] in done.stderr


@pytest.mark.skipif(not shutil.which("cc"), reason="the stub of NVIDIA's library needs a C compiler")
def test_work_on_a_gpu_is_computing_and_spinning_is_said(job, headway, tmp_path, monkeypatch):
    state = tmp_path / "state"
    build = ["cc", "-w", "-shared", "-fPIC", f'-DSTATE="{state}"', "-o", tmp_path / "libnvidia-ml.so.1", "-xc", "-"]
    subprocess.run(build, input=STUB, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    state.write_text("1 80 40")  # another process's work
    job.run("sleep", "99")
    pid = job.shows(r"job: stalled[^$]*sleep \(pid (\d+)")[1]
    state.write_text(f"{pid} 80 40")
    job.shows(r"job: armed[^$]*GPU 0 is 80% busy\.")
    state.write_text(f"{pid} 100 0")
    job.shows("Cause: working.*looks like a hung collective[^$]*ranks")
    assert {"name": "gpu", "status": "ok", "finding": "the use of 1 can be read", "remedy": None} in headway.json(
        "doctor"
    )["checks"]
