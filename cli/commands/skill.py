"""`headway skill`"""

from __future__ import annotations

from argparse import ArgumentParser
from importlib.resources import files

from ...core.config import settings
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    """It takes no arguments."""


def execute(call: Call) -> int:
    thresholds = {name: f"{seconds:g}" for name, seconds in settings.load(call.home).classes.items()}
    text = files("headway.cli").joinpath("SKILL.md").read_text(encoding="utf-8").format_map(thresholds)
    return call.answer(lambda: {"name": "headway", "text": text}, text.splitlines)
