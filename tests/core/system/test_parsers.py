import json
import os
import socket
import struct
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from headway.core.diagnosis import postgres
from headway.core.diagnosis.stacks import with_stacks
from headway.core.model import Diagnosis
from headway.core.system import cgroups, containers, coroutines, jvm_counters, mounts, netlink, procfs, py_spy
from headway.core.system.identity import LINUX, read_small
from headway.core.system.values import Blind, Limits, Lock, Stat
from support import wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="these read Linux's own files")
ASLEEP = Stat(parent=1, name="x", state="sleeping", started=1, threads=1, children_cpu=0, memory_bytes=0)


def test_a_name_with_brackets_shifts_no_field(spawn, tmp_path):
    (tmp_path / "a) R 7 (b").symlink_to("/bin/sh")
    pid = spawn([tmp_path / "a) R 7 (b", "-c", "sleep 99; :"]).pid
    stat = procfs.parse_stat(read_small(f"/proc/{pid}/stat"))
    assert (stat.name, stat.parent, stat.session) == ("a) R 7 (b", os.getpid(), pid)


def test_locks():
    text = b"1: FLOCK  ADVISORY  WRITE 45 fe:00:71 0 EOF\n1: -> OFDLCK ADVISORY  READ -1 fe:00:71 0 EOF\n2: LEASE  ACTIVE\n"
    assert procfs.parse_locks(text) == [Lock("fe:00:71", 45, False), Lock("fe:00:71", -1, True, is_shared=True)]


@pytest.mark.parametrize(
    ("wchan", "syscall", "machine", "expected"),
    [
        ("anon_pipe_read", "0 0x4 0x0 0x0 0x0 0x0 0x0", "x86_64", ("pipe_read", 4, None)),
        ("pipe_wait", "1 0x1 0x0 0x0 0x0 0x0 0x0 0x7ffc00000000 0x401000", "x86_64", ("pipe_write", 1, None)),
        ("wait_woken", "73 0x3 0x2 0x0 0x0 0x0 0x0", "x86_64", ("lock", 3, None)),
        ("do_wait", "7 0xffffffff 0x0 0x0 0x0 0x0 0x0 0xffd01000 0xf7f01549", "x86_64", ("child", None, None)),
        ("pipe_write", "", "x86_64", ("pipe_write", None, None)),
        ("futex_wait_queue", "98 0x1 0x0 0x0 0x0 0x0 0x0", "aarch64", ("futex", None, False)),
        ("do_epoll_wait", "232 0x3 0x0 0x0 0x1f4 0x0 0x0", "x86_64", ("epoll", 3, True)),
        ("do_select", "270 0x0 0x0 0x0 0x0 0x7 0x0", "x86_64", ("sleep", None, True)),
        ("do_sys_poll", "219 0x1 0x1 0x0 0x0 0x0 0x0", "x86_64", ("poll", None, None)),
        ("0", "73 0x3 0x2 0x0 0x0 0x0 0x0", "x86_64", ("lock", 3, None)),
        ("0", "73 0x3 0x2 0x0 0x0 0x0 0x0", "riscv64", ("unknown", None, None)),
    ],
)
def test_waits_across_kernels_and_machines(wchan, syscall, machine, expected):
    wait = procfs.parse_wait(1, ASLEEP, wchan.encode(), syscall.encode(), machine)
    assert (wait.kind, wait.fd, wait.timed) == expected


def test_socket_counts_match_what_was_sent():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with server.accept()[0] as accepted:
            accepted.sendall(b"x" * 1234)
            inode = os.fstat(client.fileno()).st_ino
            found = wait_until(lambda: (one := netlink.read_sockets("tcp")[inode]).received and one)
            assert (found.received, found.segments_in, found.peer) == (1234, 1, os.fstat(accepted.fileno()).st_ino)
            assert found.remote == "{}:{}".format(*server.getsockname())


def test_a_socket_that_still_sends_to_a_half_closed_peer_is_connected():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with server.accept()[0] as accepted:
            inode = os.fstat(client.fileno()).st_ino
            accepted.shutdown(socket.SHUT_WR)
            wait_until(lambda: netlink.read_sockets("tcp")[inode].state == "closed")
            client.send(bytes(32 << 20), socket.MSG_DONTWAIT)
            assert netlink.read_sockets("tcp")[inode].state == "connected"


def test_older_gvisor():
    assert procfs.parse_fdinfo(b"flags:\t0100001\n")[:3] == (0, False, True)
    assert procfs.parse_io(b"char: 1\nwchar: 2\nsyscw: 5\nread_bytes: 3\nwrite_bytes: 4\n") == (1, 2, 3, 4, 5)


def damaged(whole):
    cuts = st.tuples(st.integers(0, len(whole)), st.integers(0, 40), st.binary(max_size=8))
    return cuts.map(lambda cut: whole[: cut[0]] + cut[2] + whole[cut[0] + cut[1] :])


SAMPLES = [
    b"7 (a) S" + b" 12" * 50,
    b"rchar: 1\nwchar: 2\nsyscr: 3\nsyscw: 4\nread_bytes: 5\nwrite_bytes: 6\n",
    b"pos:\t5\nflags:\t0100002\ntfd:  4 events: 19\nlock:\t1: POSIX  ADVISORY  WRITE 3 08:01:9 0 EOF\n",
    b"232 0x3 0x0 0x0 0x1f4 0x0 0x0 0x1 0x2",
    b"STATUS=row 3 of 9\nERRNO=0\nWATCHDOG=1",
    b"\x60\0\0\0\x14\0" + bytes(10) + b"\x0a\x01" + bytes(range(70)) + b"\x08\0\x02\0\1\2\3\4",
]


@seed(11)
@settings(max_examples=500, deadline=None, database=None)
@given(st.binary(max_size=300) | st.sampled_from(SAMPLES).flatmap(damaged))
def test_no_bytes_break_a_parser(raw):
    stat, file = procfs.parse_stat(raw), procfs.parse_fdinfo(raw)
    assert stat is None or stat.state in ("running", "sleeping", "stopped", "disk", "exited")
    assert file is None or file.readable or file.writable
    assert min(procfs.parse_io(raw) or [0]) >= 0 and procfs.parse_wait(1, ASLEEP, raw, raw, "x86_64").kind
    for body in [raw, *(body for _, body in netlink.split_messages(raw))]:
        for found in filter(None, (netlink.parse_inet(body, "tcp"), netlink.parse_unix(body))):
            assert found[1].state in ("listening", "connecting", "connected", "closed")


def fuzzed(*strategies):
    return lambda test: seed(11)(settings(max_examples=150, deadline=None, database=None)(given(*strategies)(test)))


def altered(value):
    """JSON in which one part is missing, or is of another type."""
    others = st.sampled_from([None, True, -1, 2**70, 1.5, float("inf"), "", "x\ud800", [], [[]], {}])
    if isinstance(value, list):
        return others | st.one_of([altered(one).map(lambda new: [new, *value]) for one in value])
    if not isinstance(value, dict):
        return others
    changed = [altered(value[key]).map(lambda new, key=key: value | {key: new}) for key in value]
    return st.one_of(others, *changed, st.sampled_from([{k: v for k, v in value.items() if k != key} for key in value]))


def answers(value):
    return altered(value).map(lambda one: json.dumps(one).encode()) | damaged(json.dumps(value).encode())


MOUNT = b"36 35 0:30 /a %b rw shared:1 - cgroup cgroup rw,cpu\n"


@pytest.mark.parametrize("name", ["a b", "a\u3000b", "a\u2028b", "a\rb", "a\tb\n", "\\040", "a - b", "\udcff"])
def test_a_mount_may_have_any_name(name):
    escaped = b"".join(b"\\%03o" % byte if byte in b" \t\n\\" else bytes([byte]) for byte in os.fsencode(name))
    [mount] = mounts.parse_mounts(MOUNT % (b"/" + escaped))
    assert mount == mounts.Mount(root="/a", place=f"/{name}", kind="cgroup", options="rw,cpu")


@pytest.mark.parametrize(
    ("root", "path", "folder"),
    [
        ("/", "/", "/cg"),
        ("/", "/a:b\u2028c/..d", "/cg/a:b\u2028c/..d"),
        ("/a", "/a/b", "/cg/b"),
        ("/a", "/ab", None),
        ("/", "/../b", None),
        ("/..", "/", None),
        ("/..", "/../b", "/cg/b"),
    ],
)
def test_a_cgroups_folder_is_below_what_is_mounted(root, path, folder):
    assert cgroups.parse_folders(f"0::{path}\n".encode(), {"": (root, "/cg")}).get("") == folder


def test_a_process_with_no_cgroup_has_no_limits(tmp_path, monkeypatch):
    (tmp_path / "None").mkdir()
    (tmp_path / "None/cgroup.events").write_text("frozen 1\n")
    monkeypatch.chdir(tmp_path)
    assert cgroups.limits(0) == Limits()


@fuzzed(damaged(MOUNT % b"/cg"), damaged(b"4:cpu,cpuacct:/a/../a/b\n3:cpu:/a/b/c\n0::/a\n"))
def test_no_bytes_lead_out_of_a_cgroups_mount(mountinfo, groups):
    for mount in mounts.parse_mounts(mountinfo):
        for folder in cgroups.parse_folders(groups, {"cpu": (mount.root, "/cg")}).values():
            assert f"{os.path.normpath(folder)}/".startswith("/cg/")


COUNTERS = b"\xca\xfe\xc0\xc0" + struct.pack("=20xII", 32, 2)
COUNTERS += b"".join(struct.pack("=II8xI4sq", 32, 20, 24, name, value) for name, value in ((b"a", 1), (b"b", 7)))


@fuzzed(damaged(COUNTERS))
def test_no_bytes_break_the_reader_of_a_jvms_counters(raw):
    assert jvm_counters.parse_counter(COUNTERS, "b") == 7
    assert isinstance(jvm_counters.parse_counter(raw, "b"), int | None)


THREAD = {"os_thread_id": 7, "thread_name": "a", "frames": [{"name": "f", "filename": "/a.py", "line": 3}]}


@fuzzed(answers([THREAD]))
def test_no_answer_of_py_spy_breaks_a_diagnosis(raw):
    threads = py_spy.parse_dump(raw, 7, {7: 7}) or []
    found = with_stacks(Diagnosis(cause="threads", summary=""), {7: threads}, [7])
    assert all(isinstance(frame["line"], int) for stack in found.stacks for frame in stack["frames"])


CONTAINER = {"Id": "c0ffee", "Name": "/web", "State": {"Pid": 1}, "Config": {"Image": "img:latest", "Cmd": ["true"]}}


def search(ask, outputs):
    """With engines that give those answers, and whose containers all run here."""
    with pytest.MonkeyPatch.context() as patch, suppress(Blind):
        patch.setattr(containers, "_output", lambda program, verb, *_: "c0ffee" if verb == "ps" else outputs(program))
        patch.setattr(containers, "_runs_here", lambda *_: True)
        return ask()
    return None


@fuzzed(answers([CONTAINER]), st.lists(st.sampled_from(["run", "img", "true", "--name", "--name=web", "-H", "-", ""])))
def test_no_answer_of_an_engine_breaks_the_search_for_a_container(raw, words):
    assert containers.is_run(["docker", *words]) <= ("run" in words)
    for ask in (lambda: containers.by_name("web"), lambda: containers.started_by("docker", words, 0)):
        found = search(ask, lambda _: raw.decode(errors="replace"))
        assert found is None or (isinstance(found.name, str) and found.pid > 0)


def test_an_engine_that_gives_no_json_does_not_hide_the_next():
    outputs = {"docker": "Docker is not set up here", "podman": json.dumps([CONTAINER])}
    assert search(lambda: containers.by_name("web"), outputs.get) == ("web", 1)


@fuzzed(damaged(b"postgres: 15/main: ann shop 127.0.0.1(40312) UPDATE waiting"))
def test_no_title_breaks_the_reader_of_postgres(raw):
    system = SimpleNamespace(command=lambda _: raw.decode(errors="replace").split("\0"), stat=lambda _: ASLEEP)
    backend = postgres.backend_of(system, 7)
    assert backend is None or (backend.database and (backend.port or "0").isdecimal())


@fuzzed(st.binary() | st.integers(0, 5000).map(lambda count: b"\xe8" + b"\x7e" * count + b"\1"), st.integers(0, 99))
def test_no_line_table_gives_a_line_that_cannot_be_stored(table, unit):
    with suppress(LookupError):
        assert abs(coroutines.line_at(table, 1, unit)) < 2**63
