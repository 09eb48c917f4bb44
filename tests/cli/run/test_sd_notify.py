"""NOTIFY_SOCKET under `run`."""

import os
import socket
import struct

import pytest

from support import HEADWAY, python

SEND = """
    import os, socket, sys
    link = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    link.connect(os.environ["NOTIFY_SOCKET"].replace("@", "\\0"))
    if not os.fork():
        link.send(b"ERRNO=2")
        os._exit(0)
    os.wait()
    link.send(sys.argv[1].encode())
    ours, theirs = os.pipe()
    socket.send_fds(link, [b"BARRIER=1"], [theirs])
    os.close(theirs)
    os.read(ours, 1)
"""


@pytest.mark.parametrize(("message", "outcome"), [("STATUS=row 1", "completed"), ("ERRNO=5", "failed")])
def test_only_the_commands_own_errno_is_failure(headway, message, outcome):
    headway.ok("run", "--tag=job", "--sd-notify", "--", *python(SEND), message)
    shown = headway.json("show", "job")
    assert shown["outcome"] == outcome and shown["evidence"][0]["text"] == message.removeprefix("STATUS=")


def test_a_socket_that_is_set_is_left_alone(headway):
    assert headway.ok("run", "printenv", "NOTIFY_SOCKET", env=os.environ | {"NOTIFY_SOCKET": "@theirs"}) == "@theirs"


def test_a_service_manager_hears_the_command_as_its_main_process_and_a_child_as_another(spawn, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        monkeypatch.chdir(tmp_path)
        manager.bind("manager")
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        manager.settimeout(20)
        unit = 'export NOTIFY_SOCKET=manager WATCHDOG_PID=$$; exec "$@"'
        run = spawn(["sh", "-c", unit, "sh", HEADWAY, "run", "--", *python(SEND), "READY=1"])
        heard = []
        for _ in range(3):
            message, ((*_, sender), *_), *_ = manager.recvmsg(99, socket.CMSG_SPACE(12))
            heard.append((message, struct.unpack("3i", sender)[0] == run.pid))
    assert heard == [(b"ERRNO=2", False), (b"READY=1", True), (b"BARRIER=1", True)] and run.wait(20) == 0
