"""`config.toml`: the user's settings. Headway reads it and never writes it."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from typing import Any

from ..base.record import Record
from ..errors import SettingsError, UsageError
from ..policy.classes import THRESHOLDS, check_seconds
from .home import Home

DETECTORS: Mapping[str, float] = {
    "post_tool_seconds": 45,
    "response_seconds": 120,
    "critical_seconds": 180,
    "opaque_model_seconds": 600,
    "stream_silence_seconds": 900,
    "tool_warning_seconds": 180,
    "tool_critical_seconds": 600,
}
# `command` is a shell line, or a list of arguments.
NOTIFY: Mapping[str, Any] = {
    "terminal": True,
    "desktop": True,
    "urls": [],
    "command": "",
    "reminder_seconds": 180,
    "ended_after_seconds": 60,
}
SHELL: Mapping[str, Any] = {"after_seconds": 30, "ignore": []}


class Settings(Record):
    classes: Mapping[str, float] = THRESHOLDS
    detectors: Mapping[str, float] = DETECTORS
    notify: Mapping[str, Any] = NOTIFY
    shell: Mapping[str, Any] = SHELL


def load(home: Home) -> Settings:
    """The defaults, overlaid with the user's file. Raises a SettingsError that names the file and key."""
    tables = Settings().as_dict()
    try:
        for name, table in read_toml(home.config).items():
            name = _known(name, tables, "")
            if not isinstance(table, dict):
                raise UsageError(f"{name} must be a table: write [{name}] above its keys")
            chosen = {_known(key, tables[name], f"{name}."): value for key, value in table.items()}
            if len(chosen) < len(table):
                raise UsageError(f"[{name}] sets one key twice, in different letter case")
            defaults = Settings().as_dict()[name]
            checked = {key: _checked(f"{name}.{key}", value, defaults[key]) for key, value in chosen.items()}
            tables[name] = {**tables[name], **checked}
    except UsageError as error:
        raise SettingsError(f"{home.config}: {error}") from None
    return Settings(**tables)


def read_toml(path: str) -> dict[str, Any]:
    """A TOML file's content; empty if there is no such file."""
    try:
        if stat.S_ISFIFO(os.stat(path).st_mode):
            raise SettingsError(f"{path}: a named pipe, which cannot be read more than once; make it a file")
        with open(path, encoding="utf-8-sig") as file:
            import tomllib

            return tomllib.loads(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from None


def _known(key: str, known: Mapping[str, object], prefix: str) -> str:
    if key.lower() not in known:
        raise UsageError(f"unknown key {prefix}{key}; the keys here are {', '.join(known)}")
    return key.lower()


def _checked(name: str, value: object, default: object) -> object:
    strings = isinstance(value, list) and all(isinstance(item, str) for item in value)
    if isinstance(default, bool):
        valid, wanted = isinstance(value, bool), "true or false"
    elif isinstance(default, list):
        valid, wanted = strings, "a list of strings"
    elif isinstance(default, str):
        valid, wanted = strings or isinstance(value, str), "a string or a list of strings"
    else:
        return check_seconds(value, name, may_be_zero=name == "notify.ended_after_seconds")
    if not valid:
        # The value is left out: it may be a URL with a token in it.
        raise UsageError(f"{name} must be {wanted}")
    return value
