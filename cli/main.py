"""The entry point: find the command, run it, and turn errors into one line and an exit code."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress

if sys.platform == "win32":  # before the imports that fail there
    print("headway: Windows is not supported; run Headway inside WSL", file=sys.stderr)
    sys.exit(3 if "--check" in sys.argv else 1)

from ..core import VERSION
from ..core.errors import HeadwayError, UsageError
from . import untranslated as untranslated
from .call import Call, complain
from .command_table import ALIASES, COMMANDS, MEANT
from .parser import command_module, command_parser, top_parser

UNKNOWN = 3
# Where 1 and 2 mean something else, or where a failure would stop a coding agent.
ERROR_CODES = {"--check": UNKNOWN, "wait": UNKNOWN, "hook": 0}


def start() -> None:
    gc.set_threshold(100_000)  # start-up makes many objects and no garbage
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            stream.reconfigure(errors="replace")
        else:  # the caller has closed it
            setattr(sys, name, open(os.devnull, "w", errors="replace"))  # noqa: SIM115
    try:
        code = main(sys.argv[1:])
    except BrokenPipeError:
        code = 141
    except KeyboardInterrupt:
        code = 130
    # Everything is closed and flushed; the interpreter's own shutdown would add a tenth to a command's time.
    os._exit(code)


def main(argv: list[str]) -> int:
    name, rest = _split(argv)
    try:
        try:
            code = _dispatch(name, rest)
        except SystemExit as finished:  # --help
            code = UNKNOWN if name == "--check" else finished.code if isinstance(finished.code, int) else 1
        sys.stdout.flush()
        return code
    except HeadwayError as error:
        return _failed(name, error, "--json" in rest, 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        raise
    except Exception as error:
        if name not in ERROR_CODES and not isinstance(error, OSError):
            raise
        return _failed(name, error, "--json" in rest, 1)


def _failed(name: str | None, error: Exception, as_json: bool, code: int) -> int:
    """The exit code holds also where the error cannot be printed, as on a full disk."""
    with suppress(OSError):
        if name == "--check":
            from .commands.check import print_unknown

            print_unknown(error, as_json)
        sys.stdout.flush()
    with suppress(OSError):
        complain(error)
    return ERROR_CODES.get(name or "", code)


def _split(argv: list[str]) -> tuple[str | None, list[str]]:
    """The command's name, and the other words in their order."""
    words = iter(enumerate(argv))
    for index, word in words:
        if word == "--home":
            next(words, None)
        elif word == "--check":
            break
        elif not word.startswith("-"):
            if word in COMMANDS or "--check" not in argv:
                return ALIASES.get(word, word), argv[:index] + argv[index + 1 :]
            break
    return "--check" if "--check" in argv else None, argv


def _dispatch(name: str | None, rest: list[str]) -> int:
    if name in COMMANDS:
        args, execute = command_parser(name).parse_args(rest), command_module(name).execute
    elif name == "--check":
        from .commands.check import execute

        parser = top_parser()
        parser.add_argument("tags", nargs="*", metavar="TAG", help="with --check: only these jobs")
        args = parser.parse_intermixed_args(rest)
    elif name is None:
        args, execute = top_parser().parse_args(rest), _without_command
    else:
        from difflib import get_close_matches

        near = [MEANT[name]] if name in MEANT else get_close_matches(name, COMMANDS, 1)
        raise UsageError(f"unknown command {name!r}; " + (f"did you mean {near[0]}?" if near else "see headway --help"))
    call = Call(args)
    try:
        return execute(call)
    finally:
        call.close()


def _without_command(call: Call) -> int:
    if call.args.version:
        return call.answer(lambda: {"version": VERSION}, lambda: [f"headway {VERSION}"])
    if call.json or not (os.isatty(0) and os.isatty(1)):
        raise UsageError("the console needs a terminal; in a script, use headway --check or headway list --json")
    from ..tui.launch import open_console

    return open_console(call.home)
