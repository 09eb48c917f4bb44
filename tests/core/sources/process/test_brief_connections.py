import socket
import time

import pytest

from headway.core.sources.process.brief_connections import servers_met
from headway.core.system.current import this_system
from headway.core.system.identity import LINUX
from headway.core.system.values import Closing

AWAKE = [(at, at + 0.002) for at in (1, 2, 3, 4)]


def closings(server, times):
    return [Closing((f"client:{at}", server), at) for at in times]


def test_connections_that_end_as_the_job_wakes_are_its_own():
    found = closings("ours", (0.2, 2.001, 3.001, 4.001)) + closings("theirs", (1.5, 2.001, 3.001, 4.001))
    assert servers_met(found, AWAKE) == {"ours": 4.001}


def test_one_coincidence_proves_nothing():
    assert servers_met(closings("theirs", (2.0, 2.001, 2.002, 3.001)), AWAKE) == {}


def test_a_job_that_is_always_awake_coincides_with_anything():
    assert servers_met(closings("theirs", (1.5, 2.5, 3.5)), [(at, at + 0.9) for at in (1, 2, 3)]) == {}


@pytest.mark.skipif(not LINUX, reason="only Linux shows sockets")
def test_the_kernel_tells_when_a_connection_ended():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address, before = "{}:{}".format(*server.getsockname()), time.monotonic()
        with socket.create_connection(server.getsockname()):
            server.accept()[0].close()
    system = this_system()
    system.new_pass()
    ended = max(one.mono for one in system.closings() if address in one.ends)
    assert before - 0.011 <= ended <= time.monotonic() + 0.011
