"""`run` on a terminal, under a real shell."""

import os
import shlex
import shutil
import signal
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
        "import signal, time; n = []; signal.signal(2, lambda *_: n.append(1)); print('up'.upper()); [time.sleep(0.02) for _ in iter(lambda: bool(n), True)]; print('caught'.upper()); input(); print('times', len(n))",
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


def test_output_and_dev_tty_keep_their_order_and_raw_newlines_stay_raw(spawn):
    script = "for i in $(seq 200); do echo o$i; echo t$i >/dev/tty; done; stty raw; printf 'a\\nb'; stty -raw; echo"

    def shown(*prefix):
        with Terminal(spawn, [*prefix, "sh", "-c", script]) as terminal:
            return terminal.finish()

    assert shown(HEADWAY, "run", "--") == shown()


@pytest.mark.parametrize("redirection", ["", ">log 2>&1", "2>&1 | cat"])
def test_timeout_keeps_the_terminal(shell, redirection):
    shell.type(f"{RUN} timeout 15 sh -c 'touch up; stty sane; read x; echo $x >got' {redirection}; echo rc$?\n")
    wait_until(lambda: os.path.exists(f"/proc/{shell.process.pid}/cwd/up"))
    shell.type("typed\n")
    shell.expect("rc0")
    shell.type("tr a-z A-Z <got\n")
    shell.expect("TYPED")


@pytest.mark.parametrize("line", ["{} bash --norc", "sh -c '{} bash --norc; echo $((6 * 7))y'"])
def test_a_nested_shell_has_job_control(shell, line):
    shell.type(line.format(f"{RUN} env PS1=inner:$((1 + 1))") + "\n")
    shell.expect("inner:2")
    shell.type("sh -c 'echo up | tr a-z A-Z; exec sleep 99'\n")
    shell.expect("UP")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("inner:2")
    shell.type("disown %1; exit\n")
    shell.expect("ready> ")
    assert (b"42y" in shell.shown) == line.startswith("sh")


@pytest.mark.parametrize("kill", ["-STOP $$", "-TSTP 0", "-STOP 0"])
@pytest.mark.parametrize("redirection", ["", ">/dev/null 2>&1"])
def test_a_command_that_stops_itself_gives_the_prompt_back(shell, kill, redirection):
    shell.type(f"{RUN} sh -c 'kill {kill}; exit 9' {redirection}\n")
    shell.expect("Stopped")
    shell.type("fg; echo rc$?\n")
    shell.expect("rc9")


def test_a_command_that_another_process_continues_takes_run_along(headway, engine):
    run = headway.start("run", "--tag=job", "--", "sh", "-c", "kill -STOP $$; exit 9")
    assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
    os.kill(engine.job("job").pid, signal.SIGCONT)
    assert run.wait(20) == 9


READERS = {
    "read": "print(input().upper())",
    "select": "import select; select.select([0], [], []); print(input().upper())",
    "poll": "import select; p = select.poll(); p.register(0, select.POLLIN); p.poll(); print(input().upper())",
    "epoll": "import select; p = select.epoll(); p.register(0, select.EPOLLIN); p.poll(); print(input().upper())",
    "/dev/tty": "print(open('/dev/tty').readline().upper())",
}


@pytest.mark.parametrize("reader", READERS)
def test_a_command_gets_the_line_that_it_waits_for_and_the_shell_gets_the_next(spawn, reader):
    # Where keys cannot be put back, only a command that is seen to wait gets any.
    code = "from headway.cli.run import witness; witness._can_type = lambda _: False; from headway.cli.main import start; start()"
    command = python(f"print('up'.upper()); {READERS[reader]}; import select; select.select([], [], [], 0.3)")
    with Terminal(spawn, ["sh", "-c", '"$@"; read x; echo "[$x]"', "sh", *python(code), "run", *command]) as terminal:
        terminal.expect("UP\r\n")
        terminal.type("first\nsecond\n")
        assert terminal.finish()[1].split() == [b"UP", b"first", b"second", b"FIRST", b"[second]"]


def test_a_line_that_is_edited_and_the_end_of_input_arrive_as_typed(shell):
    run(shell, "import sys; print('up'.upper()); print(repr(sys.stdin.read()).upper())")
    shell.type("ab\x7fc\n" + "line\n" * 200 + "end\n\x04")
    shell.expect("'AC\\N" + "LINE\\N" * 200 + "END\\N'")


@pytest.mark.skipif(os.geteuid() != 0, reason="an ordinary user may not be allowed to put keys back")
def test_a_command_that_only_glances_at_its_input_gets_it_and_what_it_leaves_goes_back(shell):
    glance = "[time.sleep(0.01) for _ in iter(lambda: bool(select.select([0], [], [], 0)[0]), True)]"
    run(shell, f"import select, time; print('up'.upper()); {glance}; print(input().upper()); {glance}")
    shell.type("first\necho $((6 * 7))\necho $((7 * ")
    shell.expect("FIRST")
    shell.expect("42")
    shell.type("7))\n")
    shell.expect("49")
    assert shell.shown.count(b"6 * 7") == 1


def test_ctrl_c_discards_what_was_typed_ahead(shell):
    run(
        shell,
        "import select, time; print('up'.upper()); select.select([0], [], []); print('seen'.upper()); time.sleep(99)",
    )
    shell.type("echo $((6 * 7))\n")
    shell.expect("SEEN")
    shell.type("\x03")
    shell.expect("ready> ")
    shell.type("echo $((7 * 7))\n")
    shell.expect("49")
    assert b"42" not in shell.shown


@pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")
@pytest.mark.parametrize("redirection", ["", "2>&1"])
def test_a_pager_beside_the_command_gets_its_keys(shell, redirection):
    shell.type(f"{RUN} seq 999999 {redirection} | less\n")
    shell.expect("\n23\r")
    shell.type(" ")
    shell.expect("\n45\r")
    shell.type("q")
    shell.expect("ready> ")


def test_a_hang_up_reaches_the_command_once(spawn, tmp_path):
    script = "trap 'echo hup >>heard' HUP; echo UP; read x; sleep 0.3; echo end >>heard"
    with Terminal(spawn, [HEADWAY, "run", "--", "sh", "-c", script]) as terminal:
        terminal.expect("UP")
    assert terminal.process.wait(20) == 0 and (tmp_path / "heard").read_text() == "hup\nend\n"


@pytest.mark.parametrize(("outer", "inner"), [("", ""), (">&- 2>&-", ">/dev/tty")])
def test_a_background_child_outlives_the_command_and_is_still_shown(shell, tmp_path, outer, inner):
    shell.type(f"{RUN} sh -c '(until [ -e go ]; do sleep 0.05; done; echo $((6 * 7)) {inner}) {outer} &'\n")
    shell.expect("ready> ")
    (tmp_path / "go").touch()
    shell.expect("42")


@pytest.mark.skipif(not shutil.which("pv"), reason="pv is not installed")
def test_pv_finds_itself_in_the_foreground_and_draws_its_bar(shell):
    shell.type(f"head -c 3000 /dev/zero | {RUN} pv -i 0.1 -L 10000 -s 3000 >/dev/null\n")
    shell.expect("100%")


def test_timeout_in_a_script_ends_a_command_that_is_stopped_for_reading(spawn):
    script = f"for i in 1 2 3 4 5 6; do (timeout 1.5 {HEADWAY} run cat </dev/tty; echo rc$?) & done; wait"
    with Terminal(spawn, ["sh", "-c", script]) as terminal:
        assert terminal.finish()[1].split() == [b"rc124"] * 6


def test_a_suspended_shell_comes_back_with_its_terminal_in_order(shell):
    shell.type(f"{RUN} env PS1=inner:$((1 + 1)) bash --norc\n")
    for keys, answer in (("", "inner:2"), ("suspend\n", "Stopped"), ("", "ready> "), ("fg\n", "inner:2")):
        shell.type(keys)
        shell.expect(answer)
    shell.type("echo $((6 * 7))\n")
    shell.expect("42")
    assert shell.shown.count(b"6 * 7") == 1 and shell.shown.index(b"suspend") < shell.shown.index(b"Stopped")
