"""`headway skill`"""

from __future__ import annotations

from argparse import ArgumentParser
from importlib.resources import files

from ...core.agents import clients
from ...core.agents.clients.client import Client
from ...core.config import settings
from ...core.config.home import Home
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("client", nargs="?", metavar="CLIENT", help="write it for that client alone")


def execute(call: Call) -> int:
    text = skill_text(call.home, clients.chosen(call.args.client) if call.args.client else None)
    return call.answer(lambda: {"name": "headway", "text": text}, text.splitlines)


def skill_text(home: Home, client: Client | None) -> str:
    thresholds = {name: f"{seconds:g}" for name, seconds in settings.load(home).classes.items()}
    ways = [
        f"- In {one.title}, {one.background}."
        for one in ([client] if client else map(clients.load, clients.NAMES))
        if one.background
    ]
    if not (client and ways):
        ways.append("- Where the shell tool has no such option and no sandbox, add `--detach` after `run`.")
    template = files("headway.cli").joinpath("SKILL.md").read_text(encoding="utf-8")
    return template.format(background="\n".join(ways), **thresholds)
