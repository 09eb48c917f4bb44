"""The installed command and its real watcher."""

import json
import os
from pathlib import Path

from support import wait_until


def test_a_run_that_stalls_and_finishes_is_told_of_everywhere(headway, home, tmp_path, inbox, server, stand_in):
    stand_in("notify-send", f'echo "$4" >> {tmp_path}/pop-ups')
    os.makedirs(home.path)
    Path(home.config).write_text(f'[notify]\ncommand = "{inbox.command}"\nurls = ["{server.url}"]\n')
    os.mkfifo(tmp_path / "gate")
    script = "echo private output; read line < gate"
    run = headway.start("run", "--quiet", "--tag", "slow", "--timeout-seconds", 0.5, "--", "sh", "-c", script)
    wait_until(inbox)
    (tmp_path / "gate").write_text("go\n")
    assert run.wait(20) == 0
    wait_until(lambda: inbox()[1:] and server.posts[1:] and (tmp_path / "pop-ups").read_text().count("\n") > 1)
    titles = ["Headway: slow needs review", "Headway: slow finished after all"]
    assert [notice["title"] for notice in inbox()] == titles
    assert [post["title"] for post in server.posts] == titles
    assert (tmp_path / "pop-ups").read_text().splitlines() == titles
    assert not any(word in json.dumps([inbox(), server.posts]) for word in ("private", "gate"))
