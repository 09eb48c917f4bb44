"""From tones to the styles of a theme."""

from __future__ import annotations

from functools import lru_cache

from rich.style import Style
from textual.app import App


def style_of(app: App[object], tones: str) -> Style:
    theme = app.current_theme
    colours = (theme.primary, theme.success, theme.warning, theme.error, theme.background)
    shades = (theme.variables[name] for name in ("text-muted", "border-blurred", "block-cursor-background"))
    return _style(tones, app.no_color, *colours, *shades)


@lru_cache(512)
def _style(tones: str, plain: bool, *colours: str) -> Style:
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
    return Style.combine([Style.null(), *(Style.parse(styles[tone][plain]) for tone in tones.split())])
