import json
import os
import pty
from pathlib import Path

from headway.core.notify.failures import notifier_failures


def configure(home, text):
    os.makedirs(home.path, exist_ok=True)
    Path(home.config).write_text(f"[notify]\ndesktop = false\n{text}\n")


def test_each_channel_is_tried_and_a_failure_is_kept(headway, home, engine, tmp_path):
    configure(home, 'command = "cat > notice"\nurls = ["nonsense://hidden-token"]')
    done = headway("test-notify")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "terminal: skipped: stderr is not a terminal",
        "command: sent",
        "url 1 (nonsense): failed: Apprise does not understand this URL",
    ]
    assert json.loads((tmp_path / "notice").read_text())["event"] == "test"
    assert [failure["channel"] for failure in notifier_failures(engine.store)] == ["url 1 (nonsense)"]


def test_with_no_channel_it_says_where_to_set_one(headway, home):
    configure(home, "")
    assert home.config in headway.ok("test-notify")


def test_a_terminal_is_rung_and_stdout_stays_json(headway, home):
    configure(home, "")
    screen, terminal = pty.openpty()
    answer = headway.json("test-notify", capture_output=False, stdout=-1, stderr=terminal)
    assert answer == {"ok": True, "channels": [{"channel": "terminal", "result": "sent", "reason": None}]}
    assert os.read(screen, 1000).startswith(b"\a")
    os.close(screen)
    os.close(terminal)
