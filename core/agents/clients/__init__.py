"""One file for each client, with a `CLIENT`. They are imported by name, so that `headway hook` loads only one."""

from __future__ import annotations

from functools import cache

from ...errors import UsageError
from ..logs.reader import LogReader
from .client import Client

NAMES = ("codex", "claude-code", "gemini", "copilot", "opencode", "pi")  # a new client is added here
OWN_FORMAT = "generic"  # it has no hooks, and its logs are in Headway's home


def load(name: str) -> Client:
    return __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["CLIENT"]).CLIENT


def named(word: str) -> Client | None:
    """By name or alias. The client whose name begins alike is tried first."""
    likeliest_first = sorted(NAMES, key=lambda name: name.partition("-")[0] != word.partition("-")[0])
    return next((client for client in map(load, likeliest_first) if word in (client.name, *client.aliases)), None)


def chosen(word: str) -> Client:
    if (client := named(word)) is None:
        raise UsageError(f"unknown client {word!r}; choose from {', '.join(NAMES)}")
    return client


def own_folders() -> list[tuple[str, str, str]]:
    return [load(name).folder() for name in NAMES]


@cache
def readers() -> list[type[LogReader]]:
    """In the order in which they are asked whether a log is theirs."""
    return sorted((load(name).reader for name in (*NAMES, OWN_FORMAT)), key=lambda reader: reader.ASKED_LAST)


def reader_of(name: str) -> type[LogReader]:
    return load(name if name in NAMES else OWN_FORMAT).reader


def titles() -> str:
    return f"{', '.join(load(name).title for name in NAMES)} or {load(OWN_FORMAT).title}"
