"""Errors whose message is one line, fit to show to the user."""

from typing import Self


class HeadwayError(Exception):
    """Something could not be done."""

    command: str | None = None  # a command line that would pass

    def instead(self, command: str) -> Self:
        self.command = command
        return self


class UsageError(HeadwayError, ValueError):
    """A value that no job could take. Nothing was changed or logged."""


class StoreError(HeadwayError):
    """The store cannot be read or written. `passing` says that it is only locked for now."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing


class SettingsError(HeadwayError):
    """A settings file is broken."""


class Refusal(HeadwayError):
    """The policy forbids the action. The message names the rule and what would satisfy it."""

    def __init__(self, rule: int | None, message: str) -> None:
        super().__init__(f"{message} (rule {rule})" if rule else message)
        self.rule = rule


def is_passing(error: Exception) -> bool:
    return isinstance(error, StoreError) and error.passing
