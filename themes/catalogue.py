"""Finds and checks theme files: those that ship with Headway, then the user's own."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

from ..core.config.home import Home
from ..core.config.settings import read_toml
from ..core.errors import SettingsError

SHIPPED = Path(__file__).parent
DEFAULT = "dark"


def load_themes(home: Home) -> tuple[dict[str, Theme], list[str]]:
    """The themes by name, and one line for each file that is broken."""
    shipped = {name: read_toml(str(SHIPPED / f"{name}.toml")) for name in (DEFAULT, "light", "high-contrast")}
    themes = {name: _theme(name, values) for name, values in shipped.items()}
    problems = []
    for path in sorted(Path(home.settings_folder, "themes").glob("*.toml")):
        try:
            values = _checked(path, shipped[DEFAULT])
            themes[path.stem] = _theme(path.stem, shipped[DEFAULT if values.get("dark", True) else "light"] | values)
        except SettingsError as error:
            problems.append(str(error))
    return themes, problems


def _checked(path: Path, example: dict[str, Any]) -> dict[str, Any]:
    # Textual makes a CSS class of a theme's name.
    if not (path.stem.isascii() and path.stem.replace("-", "").replace("_", "").isalnum()):
        raise SettingsError(f"{path}: a theme's name holds letters, digits, '_' and '-'; rename the file")
    values = read_toml(str(path))
    for key, value in values.items():
        if key not in example:
            raise SettingsError(f"{path}: unknown key {key}; the keys are {', '.join(example)}")
        if key == "dark":
            if not isinstance(value, bool):
                raise SettingsError(f"{path}: dark must be true or false")
            continue
        try:
            values[key] = Color.parse(str(value)).hex6
        except (ColorParseError, ValueError):
            raise SettingsError(f'{path}: {value!r} is not a colour; give {key} a value like "#336699"') from None
    return values


def _theme(name: str, values: dict[str, Any]) -> Theme:
    fields = dict(values)
    muted, border, selection = (fields.pop(key) for key in ("muted", "border", "selection"))
    variables = {
        "text-muted": muted,
        "text-disabled": muted,
        "border-blurred": border,
        "block-cursor-background": selection,
        "block-cursor-foreground": fields["foreground"],
        # Textual's own styles ask for these under NO_COLOR.
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
    }
    return Theme(name=name, variables=variables, **fields)
