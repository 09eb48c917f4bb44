"""`preferences.toml`: choices that Headway remembers, such as the theme. Headway owns this file."""

from __future__ import annotations

import os
from typing import Any

from ..errors import SettingsError
from .home import Home, make_private_folder, open_private
from .settings import read_toml


def load(home: Home) -> dict[str, Any]:
    return read_toml(home.preferences)


def save(home: Home, **changes: Any) -> None:
    import tomli_w

    text = tomli_w.dumps({**load(home), **changes})
    temporary = f"{home.preferences}.{os.getpid()}"
    try:
        make_private_folder(home.settings_folder, parents=True)
        with open(temporary, "w", encoding="utf-8", opener=open_private) as file:
            file.write(text)
        os.replace(temporary, home.preferences)
    except OSError as error:
        raise SettingsError(f"cannot write {home.preferences}: {error.strerror}; set HEADWAY_HOME") from None
