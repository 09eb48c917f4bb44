import pytest

from headway.core.system.exit_status import ExitStatus
from headway.core.system.identity import LINUX, start_time
from support import HAS_PIDFD_INFO, is_alive, wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="only Linux gives it")


@pytest.mark.parametrize(("ending", "status"), [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", -9)])
def test_it_is_read_before_and_after_the_parent_has_asked(spawn, tmp_path, ending, status):
    worker = spawn(f"until [ -e go ]; do sleep 0.02; done; {ending}")
    exit_status = ExitStatus(worker.pid, start_time(worker.pid))
    assert exit_status.read() is None
    (tmp_path / "go").touch()
    wait_until(lambda: not is_alive(worker.pid))
    assert exit_status.read() == status
    worker.wait()
    assert exit_status.read() == (status if HAS_PIDFD_INFO else None)
    exit_status.close()


def test_a_job_armed_by_its_pid_ends_with_it(headway, spawn, tmp_path):
    worker = spawn("until [ -e go ]; do sleep 0.02; done; exit 3")
    headway.ok("arm", "--tag=job", "-t2", "--pid", worker.pid)
    wait_until(lambda: headway.json("show", "job")["processes"])
    (tmp_path / "go").touch()
    assert headway("wait", "job").returncode == 1 and headway.json("show", "job")["ending"] == "exit status 3"
