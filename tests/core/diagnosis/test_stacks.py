"""Where a Python job stands, in every interface, and with no right but that of its ancestor."""

import argparse
import json
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from headway.core.diagnosis.stacks import with_stacks
from headway.core.model import Diagnosis
from headway.core.sampling.on_request import inspect_process
from headway.core.system import ancestor, coroutines, py_spy, python_stacks, turns
from headway.core.system.coroutines import line_at
from headway.core.system.current import this_system
from headway.core.system.identity import LINUX
from headway.core.system.threads import open_memory
from support import python, wait_until

pytestmark = pytest.mark.skipif(not LINUX, reason="only Linux shows waits")
LIBRARY = "/venv/lib/python3.12/site-packages"
BANK = """import os, threading
def transfer(token="walnut-orbit"):
    lock = threading.Lock(); lock.acquire(); lock.acquire()
def test_transfer(): transfer()
print("collected 1 item", flush=True)
os.fork(); os.fork(); test_transfer()
"""


def thread(*frames, id=1):
    return {"id": id, "name": None, "frames": [*frames]}


@pytest.mark.parametrize(
    ("frames", "where"),
    [
        ([("recv", "/usr/lib/python3.11/socket.py", 1), ("get", f"{LIBRARY}/http.py", 2), ("main", "/a/job.py", 3)], "main (job.py:3)"),
        ([("recv", "/usr/lib/python3.11/socket.py", 1), ("get", f"{LIBRARY}/http.py", 2), ("<module>", "/venv/bin/tool", 8)], "get (http.py:2)"),
        ([("Suite.test_it", "/a/test_a.py", 4), ("pytest_pyfunc_call", f"{LIBRARY}/_pytest/python.py", 9)], "Suite.test_it (test_a.py:4)"),
        ([("<module>", "<frozen runpy>", 1)], None),
    ],
)  # fmt: skip
def test_where_is_the_users_own_innermost_frame(frames, where):
    assert with_stacks(Diagnosis(cause="network", summary=""), {7: [thread(*frames)]}, [9, 7]).where == where


def test_where_is_of_the_thread_that_waits():
    dumps = {7: [thread(("tick", "a.py", 1)), thread(("fetch", "a.py", 2), id=2)]}
    assert with_stacks(Diagnosis(cause="network", summary="", thread=2), dumps, [7]).where == "fetch (a.py:2)"


def test_every_interface_has_them_and_they_outlive_the_job(headway, tmp_path):
    (tmp_path / "test_bank.py").write_text(BANK)
    with open(tmp_path / "err", "w") as err:
        run = headway.start(
            "run", "--tag=job", "--timeout-seconds=2", *python("")[:1], "test_bank.py", stdout=err, stderr=err
        )
    where = "transfer (test_bank.py:3), in test_transfer (test_bank.py:4)"
    wait_until(lambda: "needs review" in (tmp_path / "err").read_text())
    wait_until(lambda: headway.json("show", "job")["incidents"][0]["diagnosis"]["where"] == where)
    assert 'Last line: "collected 1 item". Next: ' in (tmp_path / "err").read_text()
    [stack] = headway.json("why", "job")["stacks"]
    assert (stack["count"], len(stack["pids"]), stack["frames"][0]["line"]) == (4, 4, 3)
    texts = [headway.ok(command, "job") for command in ("show", "why", "export")]
    headway.ok("stop", "job", "--reason=cancelled: seen")
    run.wait()
    texts += [headway.ok(command, "job") for command in ("show", "export")]
    assert all(where in text and "4 threads" in text and "walnut" not in text for text in texts)


def test_data_is_not_quoted_as_the_last_line(headway):
    headway.start(
        "run", "--tag=job", "--timeout-seconds=0.5", "sh", "-c", "echo wal''nut; sleep 99", stdout=subprocess.PIPE
    )
    wait_until(lambda: headway("show", "job", "--json").stdout.count("no_progress"))
    assert "walnut" not in json.dumps([headway.json("show", "job"), headway.json("why", "job")])


def test_without_py_spy_the_next_step_says_so(spawn, monkeypatch):
    monkeypatch.setattr(py_spy, "program", lambda: None)
    look = inspect_process(spawn(python("import time; time.sleep(99)")).pid)
    assert "extra `stacks`" in look.diagnosis.next_step and not look.blind


def test_a_relay_reads_its_descendants_for_a_process_that_is_kept_out(spawn, tmp_path):
    """This kernel may have no Yama; `.ci/guest` tries the same on one that has."""
    (tmp_path / "test_bank.py").write_text(BANK.replace("os.fork(); os.fork()", "print(os.getpid(), flush=True)"))
    relay = """
        import subprocess, sys
        from headway.core.system import ancestor, own_process
        own_process.rename(own_process.RELAY_NAME)
        server = ancestor.listen()
        subprocess.Popen(["sh", "-c", f"{sys.executable} test_bank.py; :"])
        ancestor.serve(server)
    """
    output = spawn(python(relay), stdout=subprocess.PIPE).stdout
    pid, system = int([output.readline(), output.readline()][1]), this_system()
    system.is_kept_out = True
    wait_until(lambda: system.new_pass() or system.waits(pid)[0].timed is False)
    assert system.stacks([pid])[pid][0]["frames"][0] == ["transfer", str(tmp_path / "test_bank.py"), 3]
    assert system.waits(os.getppid())[0].timed is None


def test_a_bash_script_is_placed_by_its_line(spawn, tmp_path):
    (tmp_path / "publish.sh").write_text("true\nuntil [ -e done ]; do\n  sleep 0.05\ndone\necho published\n")
    pid = spawn(["bash", "publish.sh"]).pid
    wait_until(lambda: inspect_process(pid).diagnosis.where == "the command that ends at publish.sh:4")


FEED = """import asyncio
async def nächste(queue):
    while True:
        yield await queue.get()
async def main():
    queue = asyncio.Queue()
    await asyncio.gather(*(asyncio.sleep(0) for _ in range(50)))  # freed, but still in the heap
    workers = [asyncio.create_task(drain(nächste(queue))) for _ in range(3)]
    queue.put_nowait(1)
    await queue.join()
async def drain(rows):
    async for _ in rows: pass
asyncio.run(main())
"""


def test_an_idle_asyncio_loop_is_placed_by_what_its_tasks_await(spawn, tmp_path):
    (tmp_path / "飼料.py").write_text(FEED)
    pid = spawn([*python("")[:1], "飼料.py"]).pid
    where = "main (飼料.py:10) awaits Queue.join; nächste (飼料.py:4) awaits Queue.get"
    wait_until(lambda: inspect_process(pid).diagnosis.where == where)
    stacks = inspect_process(pid).diagnosis.stacks
    assert sorted(one["count"] for one in stacks if one["thread"] == "asyncio task") == [1, 3]


def test_a_blocked_asyncio_loop_is_placed_by_what_blocks_it(spawn, tmp_path):
    (tmp_path / "feed.py").write_text(
        FEED.replace("await queue.join()", "await asyncio.sleep(0); __import__('time').sleep(99)")
    )
    pid = spawn([*python("")[:1], "feed.py"]).pid
    wait_until(lambda: inspect_process(pid).diagnosis.where == "main (feed.py:10)")


def test_a_thread_that_sleeps_is_no_deadlock_whatever_its_name(spawn):
    code = "import threading as t; one = t.Thread(target=t.Event().wait, args=(99,), name='uploader'); one.start(); one.join()"
    pid = spawn(python(code)).pid
    wait_until(lambda: len(this_system().waits(pid)) == 2)
    assert inspect_process(pid).diagnosis.cause == "sleeping"


def test_lines_are_read_from_a_line_table_as_python_reads_them():
    for function in (argparse.ArgumentParser._parse_known_args, subprocess.Popen.__init__):
        code = function.__code__
        for start, _, line in code.co_lines():
            assert line is None or line_at(code.co_linetable, code.co_firstlineno, start // 2) == line


@pytest.mark.parametrize(
    ("code", "where"),
    [
        ("class Name(str): pass\nexec(compile('async def main(): await Event().wait()', Name('x' * 99), 'exec'))", "main (?:1) awaits Event.wait"),
        ("def work():\n    threading.Event().wait()\nasync def main(): await to_thread(work)", "work (job.py:3); main (job.py:4) awaits to_thread"),
        ("async def main(depth=99): await (main(depth - 1) if depth else leaf())\nasync def leaf(): await Event().wait()", "leaf (job.py:3) awaits Event.wait"),
    ],
)  # fmt: skip
def test_unusual_tasks(spawn, tmp_path, code, where):
    (tmp_path / "job.py").write_text(f"import threading; from asyncio import *\n{code}\nrun(main())")
    pid = spawn([*python("")[:1], "job.py"]).pid
    wait_until(lambda: inspect_process(pid).diagnosis.where == where)


def test_a_heap_that_changes_under_its_reader_breaks_nothing(spawn, tmp_path, monkeypatch):
    (tmp_path / "feed.py").write_text(FEED)
    pid, chance = spawn([*python("")[:1], "feed.py"]).pid, random.Random(2)

    def changed(address, size):
        data = bytearray(os.pread(memory, size, address))
        if data and chance.random() < 0.02:
            data[chance.randrange(len(data))] = chance.randrange(256)
        return bytes(data)

    with open(memory := open_memory(pid)):
        wait_until(lambda: len(coroutines.awaiting(pid, memory, float("inf"))) == 4)
        heap = coroutines._Heap(pid, memory, coroutines._LAYOUTS[coroutines.minor_version(pid)], float("inf"))
        monkeypatch.setattr(heap, "_read", changed)
        for _ in range(20):
            heap._places.clear()
            assert all(json.loads(json.dumps(chains)) for chains in heap.chains().values())


@pytest.mark.parametrize("through_a_relay", [False, True])
def test_jobs_that_expire_together_have_their_stacks_taken_a_few_at_a_time(monkeypatch, through_a_relay):
    running, counts = set(), []

    def slow(pid):
        running.add(pid)
        counts.append(len(running))
        time.sleep(0.02)
        running.remove(pid)
        raise ValueError

    monkeypatch.setattr(py_spy, "dump", slow)
    monkeypatch.setattr(ancestor, "_address", slow)
    with ThreadPoolExecutor(40) as pool:
        for pid in range(40):
            pool.submit(*((ancestor.ask, pid, "stacks", [], 1) if through_a_relay else (python_stacks.dump, {pid: 0})))
    assert len(counts) == 40 and max(counts) <= 4


def test_work_that_hangs_loses_its_turn():
    one, started = turns.Turns(most=1, seconds=0.05), time.monotonic()
    with one.take(), one.take():
        assert time.monotonic() - started >= 0.05
