"""Argument parsing, built for the one command that is called."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from ..core import VERSION
from ..core.errors import UsageError
from .command_table import COMMANDS, GROUPS

_ABOUT = """Headway watches long jobs for progress. A job's threshold is the longest it may go
without verified progress; expiry asks for a review and never kills.

With no command, it opens the console."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # With a fixed width, argparse does not import shutil, and with it three compression libraries.
        options["formatter_class"] = lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100)
        super().__init__(**options, allow_abbrev=False)
        self.add_argument(
            "--home", metavar="DIR", default=argparse.SUPPRESS, help="state and settings (default: $HEADWAY_HOME)"
        )
        self.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def command_module(name: str) -> Any:
    return __import__(f"{__package__}.commands.{name.replace('-', '_')}", fromlist=["execute"])


def command_options(name: str) -> dict[str, str]:
    summary, example = COMMANDS[name]
    description = f"{summary[0].upper()}{summary[1:]}."
    return {"prog": f"headway {name}", "description": description, "epilog": f"example:\n  headway {example}"}


def command_parser(name: str) -> Parser:
    parser = Parser(**command_options(name))
    command_module(name).configure(parser)
    return parser


def top_parser() -> Parser:
    """For a call without a command: the console, `--check` and `--version`."""
    listing = "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<12} {summary}" for name, (summary, _) in group.items())])
        for title, group in GROUPS.items()
    )
    parser = Parser(
        prog="headway",
        usage="headway [--home DIR] [--json] [COMMAND ... | --check [TAG ...] | --version]",
        description=_ABOUT,
        epilog=f"{listing}\n\nexample:\n  headway {COMMANDS['run'][1]}",
    )
    parser.add_argument(
        "--check", action="store_true", help="for scripts: exit 0 OK, 1 warning, 2 review due or failed, 3 unknown"
    )
    parser.add_argument("--agents", action="store_true", help="with --check: count coding agents' incidents too")
    parser.add_argument("--version", action="store_true", help=f"print the version ({VERSION})")
    return parser


def whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None
    return int(text) if text.isdecimal() and len(text) <= 18 else value
