"""Command lines typed into bash, zsh and fish."""

import os
import re
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from headway.core.adoption import by_design
from headway.core.adoption.marks import folder_names
from headway.core.adoption.pane import rows_of
from headway.core.launcher.lock import watcher_state
from support import HAS_PIDFD_INFO, is_alive, wait_until

one_shell = pytest.mark.parametrize("shell", ["bash"], indirect=True)
needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")


def told(tmp_path):
    return (tmp_path / "told").read_text() if (tmp_path / "told").exists() else ""


def traces(home, text):
    files = [path for folder in (home.path, *folder_names(home)) for path in Path(folder).rglob("*") if path.is_file()]
    return [path for path in files if text.encode() in path.read_bytes()]


def test_a_long_pipeline_is_one_job_with_its_status_and_a_short_one_is_none(shell, tmp_path, home):
    shell.start().run("true")
    shell.enter("true | gate 3 --password=walnut")
    job = shell.job(state="armed")
    assert (job["cwd"], job["adopted_by"], job["label"]) == (str(tmp_path), "shell", "gate")
    wait_until(lambda: [one["source"] for one in shell.job()["blind"]] == ["output"])
    shell.open_gate()
    shell.job(outcome="failed", ending="exit status 3", command="true | gate 3 --password=***")
    wait_until(lambda: '"event": "finished"' in told(tmp_path) and not traces(home, "walnut"))
    shell.terminal.expect("\a")


def test_a_loop_and_a_substitution_are_one_job_each(shell, tmp_path):
    is_fish = shell.start().name == "fish"
    shell.enter(
        "while test ! -e go; sleep 0.1; end; false" if is_fish else "until [ -e go ]; do sleep 0.1; done; false"
    )
    shell.job(state="armed")
    shell.open_gate()
    shell.job(ending="exit status 1")
    (tmp_path / "go").unlink()
    shell.enter("echo (gate)" if is_fish else "echo $(gate)")
    shell.job(2, state="armed")
    shell.open_gate()
    shell.job(2, outcome="completed")


def test_a_hang_is_diagnosed_apart_from_earlier_jobs_and_stopped_without_its_shell(shell, spawn, headway, tmp_path):
    spawn("flock lock sh -c 'touch held; sleep 99'")
    wait_until((tmp_path / "held").exists)
    shell.start().enter("sh -c 'echo $$ >earlier; while :; do echo x >>grows; sleep 0.1; done' &")
    shell.enter("flock lock true; touch rest")
    job = shell.job(state="stalled")
    assert job["diagnosis"]["cause"] == "lock" and [one["name"] for one in job["processes"]] == [shell.name, "flock"]
    shell.terminal.expect("needs review")
    headway.ok("stop", job["tag"], "--reason=cancelled: seen")
    shell.job(outcome="cancelled")
    shell.run("true")
    assert is_alive(int((tmp_path / "earlier").read_text())) and not (tmp_path / "rest").exists()


def test_ctrl_z_rests_the_job_and_fg_ends_it_with_its_status(shell, headway):
    shell.start().enter("gate 0 | gate 4")
    shell.job(state="armed")
    shell.terminal.type("\x1a")
    shell.job(resting="is suspended")
    shell.run("true")
    time.sleep(2.5)
    assert not [one for one in headway.json("incidents", "--all") if not one["resolved_at"]]
    shell.enter("fg")
    shell.job(resting=None)
    shell.open_gate()
    shell.job(**{"ending": "exit status 4"} if HAS_PIDFD_INFO or shell.name != "fish" else {"outcome": "ended"})


def test_ctrl_c_and_a_closed_terminal_cancel_and_tell_nobody(shell, tmp_path):
    shell.start().enter("sleep 99")
    shell.job(state="armed")
    shell.terminal.type("\x03")
    shell.job(outcome="cancelled")
    shell.enter("sleep 98")
    shell.job(2, state="armed")
    os.dup2(os.open(os.devnull, os.O_RDWR), shell.terminal.master)
    shell.terminal.read = bytes
    shell.job(2, outcome="cancelled")
    time.sleep(1.2)
    assert told(tmp_path) == ""


def test_a_shell_that_is_hung_up_on_does_not_give_its_own_status_as_the_commands(shell):
    shell.start().enter("sleep 99")
    os.kill(shell.job(state="armed")["pid"], signal.SIGHUP)
    os.dup2(os.open(os.devnull, os.O_RDWR), shell.terminal.master)
    shell.terminal.read = bytes
    assert wait_until(lambda: shell.job()["outcome"]) == "cancelled"


@one_shell
def test_the_cpu_time_of_an_earlier_job_that_ends_is_not_its_work(shell, tmp_path):
    burn = "import os, time; exec('while time.process_time() < 0.5: pass'); open('burnt', 'w'); os.system('gate 0')"
    shell.start().enter(f'{sys.executable} -c "{burn}" &')
    wait_until((tmp_path / "burnt").exists)
    shell.enter("sleep 99")
    shell.job(state="stalled")
    shell.open_gate()
    time.sleep(1.5)
    assert "CPU" not in str(shell.job()["evidence"])


@one_shell
def test_a_command_that_outlives_its_terminal_is_still_watched(shell):
    shell.start().enter("nohup gate 5")
    first = shell.job(state="armed")
    os.dup2(os.open(os.devnull, os.O_RDWR), shell.terminal.master)
    shell.terminal.read = bytes
    wait_until(lambda: shell.job(outcome=None)["pid"] != first["pid"])
    shell.open_gate()
    assert wait_until(lambda: shell.job()["outcome"]) in ("failed", "ended")


def test_a_line_kept_out_of_history_is_not_stored(shell, home):
    shell.start().enter(" gate 0 walnut")
    assert shell.job(state="armed")["command"] is None and not traces(home, "walnut")
    shell.open_gate()
    assert shell.job(outcome="completed")["command"] is None and not traces(home, "walnut")


@one_shell
@pytest.mark.parametrize(
    "line",
    [
        "less rc",
        "cat rc | less",
        "seq 999999 | cat | less",
        "tail -f rc | less",
        "seq 999 >a; git --no-optional-locks -c core.pager=less diff --no-index a rc",
        "(sleep 99 & sleep 0.3; cat rc) | less",
        f"{sys.executable} -q",
        "tail -f rc | grep x",
        "bash --rcfile rc",
        "sh",
        "sleep 99 &\rwait",
        "exec less rc",
        "ln -s $(which sleep) mine; mine 99",
        "headway run -t1h --tag=own -- sleep 99",
    ],
    ids=lambda line: line[-20:],
)
@pytest.mark.slow
def test_what_waits_by_design_is_no_job(shell, line):
    shell.start().enter(line)
    time.sleep(3)
    assert [job["tag"] for job in shell.jobs()] == ["own"] * ("own" in line)


@one_shell
def test_a_server_is_a_job_that_raises_nothing(shell, headway):
    shell.start().enter(f"{sys.executable} -m http.server 0 -b 127.0.0.1")
    shell.job(resting="serves")
    time.sleep(4.5)
    assert headway.json("incidents", "--all") == []


@needs_tmux
def test_in_tmux_the_pane_is_its_output_and_nothing_before_or_after_it(shell, headway, tmp_path):
    (tmp_path / "build").write_text(
        "#!/bin/sh\nsleep 0.7; echo unit 1; echo unit 2\ngate\nseq 3 60; sleep 0.5; echo error: no; exit 2\n"
    )
    (tmp_path / "build").chmod(0o755)
    shell.start(in_tmux=True).run("echo earlier")
    shell.enter("./build")
    wait_until(lambda: shell.jobs() and "unit 2" in headway.ok("logs"))
    shell.enter("")
    shell.open_gate()
    assert shell.job(outcome="failed")["blind"] == []
    assert wait_until(lambda: headway.ok("logs")).split() == [
        *["unit", "1", "unit", "2"],
        *map(str, range(3, 61)),
        "error:",
        "no",
    ]


def test_the_shell_keeps_its_own_state(shell):
    if shell.name == "fish":
        shell.start().enter("sh -c 'exit 7'")
        assert "7." in shell.run("echo $status.")
        return
    shell.start(before="trap ': own' USR1; trap >before; set -eu -o noclobber").enter("sh -c 'exit 7' last && :")
    shell.enter('echo "$?."')
    shell.enter(": one two")
    assert "two." in shell.run('echo "$_."; trap >after; cmp before after') and b"7." in shell.terminal.shown
    assert "headway" not in shell.run("fc -l 1")


def test_the_shell_works_on_in_silence_without_its_home(shell, home, tmp_path):
    shell.start()
    os.kill(watcher_state(home).pid, signal.SIGKILL)
    shutil.rmtree(home.path)
    shutil.rmtree(folder_names(home)[0], ignore_errors=True)
    shown = "".join(shell.run("true") for _ in range(3))
    assert "eadway" not in shown and "o such" not in shown and not os.path.exists(home.path)


def test_a_watcher_that_is_killed_comes_back_and_ends_the_job(shell, home):
    shell.start().enter("gate 6")
    shell.job(state="armed")
    os.kill(first := watcher_state(home).pid, signal.SIGKILL)
    wait_until(lambda: not os.path.exists(f"/proc/{first}"))
    shell.open_gate()
    wait_until(lambda: shell.terminal.read() and watcher_state(home).running)
    shell.job(ending="exit status 6")


def test_a_home_that_cannot_be_written_gives_an_empty_script(headway):
    done = headway("--home=/dev/null/x", "shell-init", "bash")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_later_stop_reaches_no_other_line(shell, headway):
    shell.start().enter("sleep 99")
    tag = shell.job(state="armed")["tag"]
    wait_until(lambda: shell.job()["processes"])
    shell.enter("gate 7")
    headway.ok("stop", tag, "--force", "--reason=cancelled: seen")
    shell.enter("test -e go || gate 7")  # an interrupted shell may drop what was typed ahead
    shell.job(2, state="armed")
    headway.ok("stop", tag, "--force", "--reason=cancelled: seen")
    shell.open_gate()
    shell.job(2, ending="exit status 7")


@one_shell
@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_a_shell_that_takes_the_place_of_another_is_followed_as_itself(shell, home, tmp_path):
    shell.start()
    (tmp_path / ".zshrc").write_text('PS1="rea""dy> "; eval "$(headway shell-init zsh)"')
    shell.enter("exec zsh -d")
    shell.terminal.expect("ready>")
    shell.enter(" gate 3 walnut")
    shell.job(state="armed")
    shell.open_gate()
    shell.job(ending="exit status 3")
    assert not traces(home, "walnut")


@one_shell
@pytest.mark.parametrize(
    "settings",
    [
        {"after": "PROMPT_COMMAND+=('history -s \"another shell $RANDOM\"')"},
        # As bash-preexec does it: the hooks are lists, and a leading space stays in history.
        {"before": """bash_preexec_imported=defined; HISTCONTROL=
            before() { [[ $at_prompt ]] && { at_prompt=; for f in "${preexec_functions[@]}"; do $f "$(history 1 | cut -c8-)"; done; }; :; }
            after() { for f in "${precmd_functions[@]}"; do $f; done; at_prompt=1; }
            trap before DEBUG; PROMPT_COMMAND=after"""},
    ],
    ids=["shared history", "preexec"],
)  # fmt: skip
def test_other_hooks_do_not_bring_a_private_line_into_the_store(shell, home, settings):
    shell.start(**settings).run("true")
    shell.run("true")
    shell.enter(" gate 3 walnut")
    shell.job(state="armed")
    shell.open_gate()
    assert shell.job(ending="exit status 3")["command"] is None and not traces(home, "walnut")


@one_shell
def test_a_shell_that_exits_with_its_command_gives_its_status(shell):
    shell.start().enter("set -e; gate 9")
    shell.job(state="armed")
    shell.open_gate()
    shell.job(ending="exit status 9")


@pytest.mark.parametrize(
    ("line", "waits"),
    [("tail -n5 -f log", True), ("tail -n5 log", False), ("kubectl logs -f web", True), ("rm -rf logs", False), ("ssh db tail -F log", True), ("npm run watch", True), ("grep -r watch .", False), ("docker compose up -d", False)],
)  # fmt: skip
def test_a_follower_is_known_by_its_arguments(line, waits):
    assert (by_design._follows(line.split()) or by_design._watches(line.split())) == waits


@one_shell
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("less"), reason="needs less")
@pytest.mark.parametrize("rows", [1, 500], ids=["the pager waits for text", "the pager waits for keys"])
def test_a_hang_behind_a_pager_is_diagnosed_and_rests_once_all_is_written(shell, headway, tmp_path, rows):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ask = f"import socket; s = socket.create_connection({server.getsockname()}); s.send(b'GET /'); s.recv(1)"
        shell.start().enter(f'(seq {rows}; {sys.executable} -c "{ask}") | less')
        assert shell.job(state="stalled")["diagnosis"]["cause"] == "network"
        with server.accept()[0] as client:
            client.send(b".")
            shell.job(state="armed", resting="waits for you")
    shell.terminal.type("q")
    shell.job(outcome="completed")
    assert [one["kind"] for one in headway.json("incidents", "--all")] == ["no_progress"]


@one_shell
@needs_tmux
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("less"), reason="needs less")
def test_steady_output_into_a_pager_raises_nothing(shell, tmp_path):
    shell.start(in_tmux=True).enter("(seq 99; while echo more; do sleep 0.2; done) | less")
    wait_until(lambda: [one["source"] for one in shell.job()["blind"]] == ["output"])
    time.sleep(8)
    shell.terminal.type("q")
    wait_until(lambda: shell.job()["outcome"])
    time.sleep(1.2)
    assert told(tmp_path) == ""


@needs_tmux
@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "zsh"], indirect=True)  # fish says it only at its prompt
def test_in_tmux_the_shells_word_on_an_earlier_job_is_not_its_output(shell, headway):
    shell.start(in_tmux=True).enter("gate 0 &")
    shell.enter("sh -c 'sleep 0.7; echo unit 1'; sleep 4; sleep 99")
    wait_until(lambda: shell.jobs() and "unit 1" in headway.ok("logs"))
    shell.open_gate()
    wait_until(lambda: re.search(rb"[Dd]one|has ended", shell.terminal.read() and shell.terminal.shown))
    time.sleep(1.5)
    assert headway.ok("logs").split() == ["unit", "1"]


@pytest.mark.parametrize(
    ("row", "kept"),
    [("[1]+  Done                    make", []), ("[12]   Exit 3                  make  (wd: ~)", []), ("[2]  - 4242 terminated  make", []), ("50%[1]-  Beendet                 make", ["50%"]), ("[1]   1   2   3", None), ("[1]   Local:   http://localhost", None), ("[1] done  in 3 s", None), ("[2]    exit 1     false", []), ("rank[0]   epoch 3  loss 0.2", None), ("[12]   Compiling  foo.c", None), ("[5]   PASS  test_x", None)],
)  # fmt: skip
def test_a_shells_word_on_a_job_is_known_by_its_columns(row, kept):
    assert rows_of(row) == ([row] if kept is None else kept)


@one_shell
@needs_tmux
@pytest.mark.slow
@pytest.mark.parametrize(("key", "outcome"), [("\x03", "cancelled"), ("", "failed")])
def test_in_tmux_ctrl_c_cancels_a_command_that_cleans_up_at_length(shell, headway, tmp_path, key, outcome):
    (tmp_path / "suite").write_text(
        "trap 'echo; echo tearing down' INT; sleep 0.7; echo press ^C to stop; gate; gate; echo over; exit 2"
    )
    shell.start(in_tmux=True).enter("sh suite")
    wait_until(lambda: shell.jobs() and "to stop" in headway.ok("logs"))
    if key:
        shell.terminal.type(key)
        wait_until(lambda: "tearing down" in headway.ok("logs"))
    shell.open_gate()
    shell.job(outcome=outcome)
