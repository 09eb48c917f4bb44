import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from support import HEADWAY

READERS = {"wait", "show", "why", "list", "incidents", "status"}


async def converse(pid):
    async with Client(StdioServerParameters(command=HEADWAY, args=["mcp"], env=dict(os.environ))) as client:

        async def answer(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        async def error(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert result.is_error
            return result.content[0].text

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == {"arm", "heartbeat", "report", "reclassify", "disarm", *READERS}
        assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == READERS
        assert "class" in tools["arm"].input_schema["properties"]

        assert "needs a class" in await error("arm", label="unclassified")
        assert "above 0" in await error("arm", timeout_seconds=-1)
        assert "no argument 'logs'" in await error("arm", job_class="fast", logs=[__file__])
        assert "true or false" in await error("arm", timeout_seconds=True)
        assert (await answer("arm", tag="build", pid=pid, **{"class": "heavy"}))["timeout_seconds"] == 600
        await answer("arm", tag="quiet", timeout_seconds=0.2, why="a test")
        assert (await answer("wait", tags=["build", "quiet"]))["result"] == "review"
        assert [incident["tag"] for incident in (await answer("incidents"))["incidents"]] == ["quiet"]
        listed = await answer("list", limit=1)
        assert (listed["jobs"][0]["tag"], listed["left_out"]) == ("quiet", 1)
        assert "rule 6" in await error("disarm", tag="quiet", reason="failed")
        assert (await answer("disarm", tag="quiet", reason="failed", observed="HTTP 500"))["outcome"] == "failed"

        assert "rule 4" in await error("heartbeat", tag="build")
        await answer("heartbeat", tag="build", note="linked the parser")
        assert not (await answer("report", tag="build", count=3, total=9, failed=""))["needs_review"]
        assert "linked the parser" in [record["text"] for record in (await answer("show", tag="build"))["evidence"]]
        changed = await answer("reclassify", tag="build", why="LTO", observed="ld runs", **{"class": "marathon"})
        assert changed["class"] == "marathon"
        assert (await answer("why", tag="build"))["diagnosis"]["cause"] == "sleeping"
        assert "either" in await error("why")
        assert "did you mean build" in await error("show", tag="buidl")
        assert (await answer("wait", tags="build", seconds=0))["result"] == "running"
        assert (await answer("wait", tag="build", seconds=0, added_by_client=True))["result"] == "running"
        assert (await answer("status"))["armed"] == 1


def test_the_policy_holds_over_stdio(engine, spawn):
    asyncio.run(converse(spawn(["sleep", "60"]).pid))
    refused = engine.store.database.rows("SELECT action FROM audit WHERE refused AND actor LIKE '%via mcp'")
    assert refused == [("disarm",), ("heartbeat",)]


def test_without_the_sdk_it_names_the_extra():
    code = "import sys; sys.modules['mcp'] = None; from headway.cli.main import main; sys.exit(main(['mcp']))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 1
    assert "headway[mcp]" in done.stderr


def test_a_confined_server_takes_no_path_or_process(engine):
    async def arm(*each):
        async with Client(
            StdioServerParameters(command=HEADWAY, args=["mcp", "--confined"], env=dict(os.environ))
        ) as client:
            return [(await client.call_tool("arm", {"timeout_seconds": 9, **given})).is_error for given in each]

    assert asyncio.run(arm({"log": [__file__]}, {"watch": ["/"]}, {"pid": 1}, {})) == [True, True, True, False]
    assert len(engine.store.jobs.live()) == 1


def test_a_confined_server_diagnoses_no_process_by_its_number(spawn):
    async def why(pid):
        async with Client(
            StdioServerParameters(command=HEADWAY, args=["mcp", "--confined"], env=dict(os.environ))
        ) as client:
            return await client.call_tool("why", {"pid": pid})

    answer = asyncio.run(why(spawn(["sleep", "99"]).pid))
    assert answer.is_error and "headway why" in answer.content[0].text


def send(server, method, params, **more):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode() + b"\n")


def greeted(spawn, **options):
    server = spawn([HEADWAY, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
    client = {"name": "test", "version": "1"}
    send(server, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, id="hello")
    server.stdout.readline()
    send(server, "notifications/initialized", {})
    return server


@pytest.mark.slow
def test_waits_hold_up_neither_other_calls_nor_the_exit(headway, spawn):
    headway.ok("arm", "--tag=job")
    server = greeted(spawn)
    for number in range(70):
        send(server, "tools/call", {"name": "wait", "arguments": {"tags": "job", "seconds": 30}}, id=number)
    send(server, "tools/call", {"name": "status"}, id="status")
    assert json.loads(server.stdout.readline())["id"] == "status"

    for number in range(69):
        send(server, "notifications/cancelled", {"requestId": number})
    send(server, "tools/call", {"name": "wait", "arguments": {"tags": "job", "seconds": 0}}, id="next")
    assert json.loads(server.stdout.readline())["id"] == "next"

    server.stdin.close()
    assert server.wait(10) == 0


def test_ctrl_c_ends_it_while_its_input_is_open(spawn):
    server = greeted(spawn, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    server.send_signal(signal.SIGINT)
    assert server.wait(10) == -signal.SIGINT
