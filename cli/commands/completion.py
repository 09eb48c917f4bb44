"""`headway completion`"""

from __future__ import annotations

import argparse
import os
from typing import Any

from ...core.config.home import locate
from ...core.errors import UsageError
from ...core.policy.classes import THRESHOLDS
from ...core.queries.stored import Stored
from ...core.wiring import open_engine
from ..call import Call, print_lines
from ..command_table import COMMANDS
from ..parser import Parser, command_module, command_options, top_parser

SHELLS = ("bash", "zsh", "fish")
RECENT_TAGS = 100
ABOUT_ENDED_JOBS = ("show", "logs", "export", "audit", "retry", "wait")
# A function that offers {which} tags. It passes on the line being typed, which may name a home.
_TAG_FUNCTIONS = {
    "bash": '{name}() {{ compgen -W "$({ask} "${{COMP_WORDS[@]}}" 2>/dev/null)" -- "$1"; }}',
    "zsh": '{name}() {{ compadd -- $({ask} "${{(@Q)${{(z)BUFFER}}}}" 2>/dev/null) }}',
    "fish": "function {name}; {ask} (commandline -opc) 2>/dev/null; end",
}
_ANY_COMMAND = {
    "bash": "_headway_command_or_file",
    "zsh": "_headway_command",
    "fish": "(__fish_complete_command; __fish_complete_path (commandline -ct))",
    "preamble": {
        "bash": '_headway_command_or_file() { [[ $1 ]] && compgen -c -- "$1"; compgen -f -- "$1"; }',
        "zsh": "_headway_command() { [[ $words[1] == -- ]] && shift words && (( CURRENT-- )); _normal }",
    },
}


def configure(parser: argparse.ArgumentParser) -> None:
    loading = 'eval "$(headway completion SHELL)", or in fish: headway completion fish | source'
    parser.description = f"{parser.description}\nLoad it with {loading}"
    parser.add_argument("shell", nargs="?", choices=SHELLS)
    parser.add_argument("--tags", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)  # what the scripts call


def execute(call: Call) -> int:
    if call.args.tags:
        print_lines(_tags(*call.args.tags))
        return 0
    if not (shell := call.args.shell):
        raise UsageError(f"name the shell: {', '.join(SHELLS)}")
    import shtab

    script = shtab.complete(_whole_parser(), shell)
    if call.json:
        return call.answer(lambda: {"shell": shell, "script": script}, list)
    print(script)
    return 0


def _tags(which: str, *typed: str) -> list[str]:
    """Pressing Tab makes no home and starts no watcher."""
    home = locate(typed[typed.index("--home") + 1] if "--home" in typed[:-1] else None)
    if not os.path.exists(home.store):
        return []
    engine = open_engine(home, "cli", starts_watcher=False)
    stored = Stored(engine)
    try:
        return [job.tag for job in stored.live_jobs()] if which == "live" else stored.recent_tags(RECENT_TAGS)
    finally:
        engine.close()


def _whole_parser() -> argparse.ArgumentParser:
    """All commands in one parser, which is too slow to build for an ordinary call."""
    whole = top_parser()
    _add_completers(whole, "")
    commands = whole.add_subparsers(parser_class=Parser)
    for name, (summary, _) in COMMANDS.items():
        parser = commands.add_parser(name, help=summary, **command_options(name))  # pyright: ignore[reportArgumentType]
        command_module(name).configure(parser)
        _add_completers(parser, name)
    return whole


def _add_completers(parser: argparse.ArgumentParser, command: str) -> None:
    import shtab

    for action in parser._actions:
        shown, completer = str(action.metavar), None
        if shown == "CLASS":
            action.choices = list(THRESHOLDS)
        elif action.dest == "reason":
            action.choices = ["failed", "cancelled", *(["completed"] if command == "disarm" else [])]
        elif action.nargs == argparse.REMAINDER:
            completer = _ANY_COMMAND
        elif "TAG" in shown:
            completer = _tag_completer("recent" if command in ABOUT_ENDED_JOBS else "live")
        elif shown == "DIR":
            completer = shtab.DIRECTORY
        elif "FILE" in shown or "PATH" in shown:
            completer = shtab.FILE
        if completer:
            action.complete = completer  # pyright: ignore[reportAttributeAccessIssue]


def _tag_completer(which: str) -> dict[str, Any]:
    name, ask = f"_headway_{which}_tags", f"command headway completion --tags {which}"
    functions = {shell: template.format(name=name, ask=ask) for shell, template in _TAG_FUNCTIONS.items()}
    return {"bash": name, "zsh": name, "fish": f"({name})", "preamble": functions}
