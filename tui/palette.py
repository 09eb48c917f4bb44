"""From tones to the styles of a theme."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache

from rich.style import Style
from textual.app import App


def styles_of(app: App[object], base: Style) -> Callable[[str], Style]:
    """Gives the style of some tones, on top of `base`."""
    theme = app.current_theme
    colours = (theme.primary, theme.success, theme.warning, theme.error, theme.background)
    shades = (theme.variables[name] for name in ("text-muted", "border-blurred", "block-cursor-background"))
    return _styles(base, app.no_color, *colours, *shades)


@lru_cache(32)
def _styles(base: Style, plain: bool, *colours: str) -> Callable[[str], Style]:
    primary, success, warning, error, background, muted, border, selection = colours
    # Each tone's style in colour, and under NO_COLOR.
    styles = {
        "accent": (primary, "none"),
        "good": (success, "none"),
        "warn": (warning, "none"),
        "bad": (error, "bold"),
        "muted": (muted, "dim"),
        "rule": (border, "dim"),
        "bold": ("bold", "bold"),
        "key": (f"bold {primary}", "bold"),
        "selected": (f"on {selection}", "bold not dim"),
        "chosen": (f"bold {background} on {primary}", "reverse not dim"),
        "alarm": (f"bold {background} on {error}", "bold reverse"),
    }
    return cache(lambda tones: Style.combine([base, *(Style.parse(styles[tone][plain]) for tone in tones.split())]))
