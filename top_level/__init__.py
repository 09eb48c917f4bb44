"""Headway for Python programs: `from headway import arm, watch`. The names load on first use, as commands need none."""

# pyright: reportMissingImports=false
TYPE_CHECKING = False
if TYPE_CHECKING:
    from headway.core.api import Handle, HeadwayError, Options, Refusal, StoreError, UsageError, Watch, arm, watch

__all__ = ["Handle", "HeadwayError", "Options", "Refusal", "StoreError", "UsageError", "Watch", "arm", "watch"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.core.api", fromlist=[name]), name)
