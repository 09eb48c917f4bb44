import os
import socket

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from headway.core.system import netlink, procfs
from headway.core.system.identity import LINUX, read_small
from headway.core.system.values import Lock, Stat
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
