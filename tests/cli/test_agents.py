import os
from pathlib import Path

import pytest

from agent_logs import PRIVATE, Claude, Codex, Gemini
from headway.core.agents.session import read_alone
from support import wait_until


@pytest.mark.parametrize("kind", [Codex, Claude, Gemini])
def test_one_file_is_read_alone_and_leaves_no_trace(headway, home, kind):
    answer = headway.json("agents", kind().turn().call("a").path)
    assert (answer["client"], answer["phase"], answer["open_calls"]) == (kind.client, "tool", 1)
    assert not os.path.exists(home.path)


@pytest.mark.parametrize(
    "make,cause",
    [
        (lambda path: None, "No such file"),
        (os.mkfifo, "Not a regular file"),
        (Path.touch, "not understood"),
        (lambda path: path.write_bytes(b'\x00\xff\n{"event": "request", "at": 5}\n'), "not understood"),
    ],
)
def test_a_file_that_cannot_be_read_is_an_error(headway, tmp_path, make, cause):
    make(tmp_path / "log")
    done = headway("agents", "log", "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_from_enabling_to_a_notice_and_back(headway, engine, home, tmp_path):
    notices = tmp_path / "notices"
    Path(home.config).write_text(f'[detectors]\ntool_critical_seconds = 0.5\n[notify]\ncommand = "cat >> {notices}"\n')
    log = Codex(home=tmp_path / "codex").turn().call("a")
    moved = os.environ | {"CODEX_HOME": str(log.home)}
    assert headway.json("agents", env=moved) == {"enabled": False, "sessions": []}
    headway.ok("arm", "--label", "starts a watcher that lacks the variable")
    headway.ok("agents", "enable", env=moved)
    assert "agents = true" in Path(home.preferences).read_text()
    (incident,) = wait_until(engine.store.incidents.open)
    assert (incident.kind, incident.severity, incident.label) == ("tool", "review", "codex in shop")
    assert headway.ok("agents").splitlines()[1].split()[:3] == [incident.tag, "shop", "tool"]
    notice = wait_until(lambda: notices.exists() and notices.read_text())
    assert incident.tag in notice and PRIVATE not in notice
    headway.ok("agents", "disable")
    assert engine.store.incidents.open() == []
    assert "agents enable" in headway.ok("agents")


def test_the_documented_format_reads_as_described(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/agents.md").read_text()
    phases = []
    for line in manual.split("```jsonl\n")[1].split("```")[0].splitlines(keepends=True):
        with (tmp_path / "log").open("a") as file:
            file.write(line)
        phases.append(read_alone(str(tmp_path / "log"), 2e9).phase)
    assert phases == ["idle", "model", "model", "streaming", "tool", "model", "model", "completed"]
