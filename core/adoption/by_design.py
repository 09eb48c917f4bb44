"""Whether a command that nobody asked to watch waits by design: for its user, for changes, or for clients."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

from ..config.settings import Settings
from ..policy.adopted import PAGERS, SERVES
from ..processes.tree import Member, Tree
from ..system.own_process import RELAY_NAME
from ..system.values import Blind
from ..system.whereabouts import age, seconds_since_typing
from .pager import fed_pagers

# Where the terminal's mode does not show it, as under sudo, or in a window of its own.
INTERACTIVE = PAGERS | frozenset(
    """vi vim nvim view vimdiff nano pico emacs emacsclient micro hx kak joe ed visudo code gvim gedit kate subl meld
    man info tig lazygit k9s ranger mc nnn fzf top htop btop atop iotop nvtop watch
    tmux screen zellij mosh-client minicom picocom tio su login claude codex gemini copilot opencode aider
    vmstat iostat mpstat pidstat sar dstat ping mtr entr inotifywait watchexec tcpdump headway""".split()  # noqa: SIM905
)
# These are, when they are given nothing to run.
PROMPTS = frozenset("sh bash dash zsh fish ksh nu bc dc python python3 ipython node irb lua sbcl ghci gdb".split())  # noqa: SIM905
DATABASE_PROMPTS = frozenset(("sqlite3", "psql", "mysql", "mariadb", "redis-cli", "duckdb"))
FOLLOWERS = frozenset(("tail", "journalctl", "dmesg"))
HAVE_LOGS = frozenset("kubectl oc docker docker-compose podman nerdctl pm2 heroku fly flyctl gcloud aws".split())  # noqa: SIM905
TEST_RUNNERS = frozenset(("pytest", "py.test", "unittest", "tox", "nox", "jest", "mocha", "rspec", "ctest", "test"))
DECIDING_SECONDS, BUSY_SHARE = 2.0, 0.25
_TERMINAL_TIME_SECONDS = 8  # the kernel moves a terminal's times in such steps

FOR_ITS_USER, FOR_CHANGES, FOR_CLIENTS = "waits for you", "waits for changes", SERVES
WATCHED = "is watched as another job"


class Purpose:
    """For one command line. A raw terminal means a program that listens to keys, but ffmpeg does that as it works."""

    def __init__(self) -> None:
        self._listens_to_keys: dict[int, bool] = {}  # by process, as it was first seen on a raw terminal
        self.is_paged = False  # at the last look, its output went to a pager that could take more

    def of(self, tree: Tree, members: Sequence[Member], settings: Settings, watched: Collection[int]) -> str | None:
        """`members` are the line's, without its shell. `watched` are other jobs' processes, and shells with marks."""
        if not members:
            # A builtin such as `wait` or `read`. A loop has no members between two commands too, but its shell runs.
            return None if tree.moved else FOR_ITS_USER
        if any(one.pid in watched or one.stat.name == RELAY_NAME for one in members):
            return WATCHED
        pagers = fed_pagers(tree, members)
        self.is_paged, members = bool(pagers), [one for one in members if one not in pagers]
        names = {one.pid: _names(one) for one in members}
        if any(
            not names[one.pid].isdisjoint(settings.shell["ignore"]) or _is_interactive(one, names[one.pid], tree)
            for one in members
        ):
            return FOR_ITS_USER
        if (not pagers and self._is_on_a_raw_terminal(tree, members)) or self._is_typed_to(members, settings):
            return FOR_ITS_USER
        if any(_follows(words_of(one)) for one in members):
            return FOR_CHANGES
        is_a_test = any(os.path.basename(word) in TEST_RUNNERS for one in members for word in words_of(one)[:3])
        if not is_a_test and any(_listens(one, tree) for one in members):
            return FOR_CLIENTS
        return FOR_CHANGES if any(_watches(words_of(one)) for one in members) else None

    def _is_typed_to(self, members: Sequence[Member], settings: Settings) -> bool:
        """Whoever has just typed to it is there, and needs no notice."""
        lately = max(_TERMINAL_TIME_SECONDS + 2, settings.classes["ordinary"] / 5)
        typed = (seconds_since_typing(terminal) for terminal in {one.stat.terminal for one in members} - {0})
        oldest = max(age(one.stat.started) or 0.0 for one in members)
        return any(seconds < min(lately, oldest - 1) for seconds in typed)

    def _is_on_a_raw_terminal(self, tree: Tree, members: Sequence[Member]) -> bool:
        known = self._listens_to_keys = {
            one.pid: self._listens_to_keys[one.pid] for one in members if one.pid in self._listens_to_keys
        }
        terminals = {one.pid: one.stat.terminal for one in members}
        # sudo and script keep their own terminal raw, whatever runs on the one that they have made.
        proxied = {
            terminals[one.stat.parent]
            for one in members
            if terminals.get(one.stat.parent, 0) not in (0, one.stat.terminal) and one.stat.terminal
        }
        for terminal in {*terminals.values()} - proxied - {0}:
            front = [one for one in members if one.stat.terminal == terminal and one.stat.foreground]
            if front and tree.system.reads_single_keys(terminal):
                ages = {one.pid: age(one.stat.started) or 0.0 for one in front}
                is_busy = sum(one.cpu + one.stat.children_cpu for one in members) > BUSY_SHARE * max(ages.values())
                was_typed_on = seconds_since_typing(terminal) < min(ages.values()) - _TERMINAL_TIME_SECONDS
                # The newest is what made it raw; a script that started an editor goes on afterwards.
                newest = min(ages, key=ages.__getitem__)
                if ages[newest] < DECIDING_SECONDS and not known:
                    return True
                known[newest] = was_typed_on or known.get(newest, not is_busy)
        return any(known.values())


def words_of(member: Member) -> list[str]:
    """As they were typed: without the interpreter that a script's first line has put first, and with a title split."""
    words = [word for word in member.command if word]
    is_script = any(os.path.basename(word)[:15] == member.stat.name for word in words[1:2])
    return words[0].split() if len(words) == 1 and not words[0].startswith("/") else words[is_script:]


def _names(member: Member) -> set[str]:
    """A script is known by its own name too."""
    words = member.command[: 2 if member.command[:1] and _program(member).rstrip("0123456789.") in PROMPTS else 1]
    return {member.stat.name, *(os.path.basename(word).lstrip("-") for word in words)}


def _program(member: Member) -> str:
    return os.path.basename(member.command[0]).lstrip("-") if member.command else member.stat.name


def _is_interactive(member: Member, names: set[str], tree: Tree) -> bool:
    if not names.isdisjoint(INTERACTIVE):
        return member.stat.foreground and ("headway" not in names or "report" not in member.command)
    program, arguments = _program(member), member.command[1:]
    is_bare = program.rstrip("0123456789.") in PROMPTS and all(
        word in ("-i", "-l", "-q", "--login", "--norc") for word in arguments
    )
    is_client = program in DATABASE_PROMPTS and not any(
        " " in word or word.startswith(("-c", "-f", "-e", "--file", "--command")) for word in arguments
    )
    if program == "ssh":
        return any(
            word.startswith("-") and not word.startswith("--") and "N" in word and word[1:].isalpha()
            for word in arguments
        )
    if not (is_bare or is_client):
        return False
    try:
        return (keys := member.descriptors(tree.system).get(0)) is not None and keys.kind == "terminal"
    except Blind:
        return member.stat.foreground


def _follows(words: list[str]) -> bool:
    """Such as `tail -f` and `kubectl logs --follow`, here or through ssh."""
    program, words = os.path.basename("".join(words[:1])), words[1:]
    if program == "ssh":
        remote = " ".join(words).split()
        return any(_follows(remote[at:]) for at, word in enumerate(remote) if word in FOLLOWERS | HAVE_LOGS)
    if program in HAVE_LOGS:
        is_up = (
            "up" in words and (program == "docker-compose" or "compose" in words) and not {"-d", "--detach"} & {*words}
        )
        return is_up or "port-forward" in words or ("logs" in words and bool({"-f", "--follow"} & {*words}))
    letters = "".join(word for word in words if word.startswith("-") and not word.startswith("--"))
    has_flag = any(word.startswith("--follow") for word in words) or not {*letters}.isdisjoint(
        "wW" if program == "dmesg" else "fF"
    )
    return program in FOLLOWERS and has_flag


def _watches(words: list[str]) -> bool:
    """Such as `tsc --watch`, `cargo watch` and `npm run watch`."""
    named = words[2:3] if words[1:2] == ["run"] else words[1:2]
    return any(word in ("--watch", "--watchAll") for word in words) or any(
        word.partition(":")[0] == "watch" for word in named
    )


def _listens(member: Member, tree: Tree) -> bool:
    with suppress(Blind):
        return any(one.state == "listening" and one.family != "udp" for one in member.sockets(tree.system))
    return False
