"""`run` on a terminal, under a real shell."""

import os
import shlex
import shutil
import termios

import pytest

from support import HEADWAY, Terminal, python, wait_until

RUN = f"{HEADWAY} run --tag=job --"
LINES = {
    "all three are terminals": "$RUN sh -c 'test -t 0 && test -t 1 && test -t 2 && stty size <&1'",
    "only real terminals are": "echo piped | $RUN sh -c 'cat; test -t 0; echo $?; test -t 2; echo $?' 2>/dev/null",
    "stderr alone": "$RUN sh -c 'test -t 1; echo $? >&2; test -t 2; echo $? >&2' | cat",
    "newlines": "$RUN printf 'a\\nb\\r\\nc\\td'",
    "a flood": "$RUN seq 400000",
    "modes are left as found": "stty -g; $RUN true; stty -g",
    "a long piped line": "head -c 20000 /dev/zero | $RUN wc -c",
}


@pytest.fixture
def shell(spawn):
    with Terminal(
        spawn, ["bash", "--norc", "--noediting", "-i"], env=os.environ | {"PS1": "ready> ", "TERM": "xterm"}
    ) as terminal:
        terminal.expect("ready> ")
        yield terminal


def run(shell, code):
    shell.type(f"{RUN} {shlex.join(python(code))}\n")
    shell.expect("UP\r\n")


@pytest.mark.parametrize("case", LINES)
def test_it_makes_no_difference(case, spawn):
    def outcome(prefix):
        with Terminal(spawn, ["sh", "-c", f"RUN='{prefix}'; {LINES[case]}"], size=(31, 97)) as terminal:
            return terminal.finish()

    assert outcome(RUN) == outcome("")


def test_ctrl_c_stops_the_script_around_it(spawn, headway):
    with Terminal(spawn, ["bash", "-c", f"{RUN} sh -c 'echo UP; exec sleep 99'; echo went on"]) as terminal:
        terminal.expect("UP")
        terminal.type("\x03")
        status, shown = terminal.finish()
    assert status == -2 and b"went on" not in shown
    assert headway.json("show", "job")["outcome"] == "cancelled"


def test_it_outlives_a_command_that_handles_ctrl_c(shell):
    run(
        shell,
        "import signal; n = []; signal.signal(2, lambda *_: (n.append(1), print('caught'.upper()))); print('up'.upper()); input(); print('times', len(n))",
    )
    shell.type("\x03")
    shell.expect("CAUGHT")
    shell.type("\n")
    shell.expect("times 1")


def test_ctrl_z_bg_and_fg(shell):
    run(shell, "print('up'.upper()); print(input().upper())")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("set -b; bg\n")
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.expect("input()")
    shell.type("again\n")
    shell.expect("AGAIN")


def test_a_command_that_leaves_the_group_still_gets_the_terminal(shell):
    run(shell, "import os, time; os.setpgid(0, 0); print('up'.upper()); print(input().upper()); time.sleep(99)")
    shell.type("typed\n")
    shell.expect("TYPED")
    shell.type("\x03")
    shell.expect("KeyboardInterrupt")
    shell.expect("ready> ")


def test_the_window_size_follows(shell):
    run(
        shell,
        "import os, signal, time; signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b'%d wide' % os.get_terminal_size(1)[0])); print('up'.upper()); time.sleep(99)",
    )
    termios.tcsetwinsize(shell.slave, (40, 123))
    shell.expect("123 wide")


def test_typeahead_is_left_for_the_shell(shell, tmp_path):
    run(
        shell,
        "import os, time; print('up'.upper()); [time.sleep(0.05) for _ in iter(lambda: os.path.exists('go'), True)]",
    )
    shell.type("echo $((6 * 7))\n")
    (tmp_path / "go").touch()
    shell.expect("42")


def test_a_password_is_not_echoed(shell):
    run(shell, "import getpass; print('up'.upper()); print(len(getpass.getpass('word'.upper())), 'long')")
    wait_until(lambda: b"WORD" in shell.read())
    shell.type("sesame\n")
    shell.expect("6 long")
    assert b"sesame" not in shell.shown


def test_curses_gets_single_keys_and_the_modes_come_back(shell):
    before = termios.tcgetattr(shell.slave)
    run(
        shell,
        "import curses; print('up'.upper()); print('key', curses.wrapper(lambda s: (s.addstr('drawn'.upper()), s.getch())[1]))",
    )
    shell.expect("DRAWN")
    shell.type("a")
    shell.expect("key 97")
    shell.expect("ready> ")
    assert termios.tcgetattr(shell.slave) == before


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
def test_a_pager_gets_its_keys(shell):
    shell.type(f"{RUN} sh -c 'seq 9999 | less'\n")
    shell.expect("\n23\r")
    shell.type("G")
    shell.expect("(END)")
    shell.type("q")
    shell.expect("ready> ")


def test_a_full_screen_program_gets_the_bell_and_no_text(shell):
    run(shell, "import curses; print('up'.upper()); curses.wrapper(lambda screen: screen.getch())")
    shell.expect("\a")
    assert b"headway:" not in shell.shown


def test_a_prompt_raises_needs_input_until_it_is_answered(shell, headway):
    run(shell, "import time; print('up'.upper()); input('Overwrite? '); time.sleep(99)")
    shell.expect("job needs input")
    shell.expect("\r\nOverwrite? \a")
    assert headway("--check").returncode == 1 and headway.json("show", "job")["state"] == "armed"
    shell.type("y\n")
    wait_until(lambda: headway.json("incidents") == [])
