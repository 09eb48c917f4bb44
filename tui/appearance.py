"""The theme and the layout, which are remembered."""

from __future__ import annotations

from collections.abc import Sequence

from textual.app import App

from ..core.config import preferences
from ..core.config.home import Home
from ..core.errors import SettingsError
from ..themes.catalogue import DEFAULT, load_themes
from .layout import LAYOUTS


class Appearance:
    def __init__(self, app: App[None], home: Home) -> None:
        self._app, self._home = app, home
        themes, self.problems = load_themes(home)
        self.chosen = {"theme": DEFAULT, "layout": LAYOUTS[0]}
        try:
            saved = preferences.load(home)
        except SettingsError as error:
            saved = {}
            self.problems.append(str(error))
        for name, options in (("theme", list(themes)), ("layout", LAYOUTS)):
            if (value := saved.get(name, self.chosen[name])) in options:
                self.chosen[name] = value
            else:
                self.problems.append(f"The {name} {value!r} is not available, so {self.chosen[name]} is used.")
        builtin = app.available_themes.keys() - themes.keys()
        for theme in themes.values():
            app.register_theme(theme)
        # Assigning it would have Textual parse every style twice before the first paint.
        app.set_reactive(App.theme, self.chosen["theme"])
        app.stylesheet.set_variables(app.get_css_variables())
        for name in builtin:
            app.unregister_theme(name)

    def cycle(self, name: str, options: Sequence[str]) -> None:
        self.choose(name, options[(options.index(self.chosen[name]) + 1) % len(options)])

    def choose(self, name: str, value: str) -> None:
        self.chosen[name], self.problems = value, []
        self._app.theme = self.chosen["theme"]
        try:
            preferences.save(self._home, **{name: value})
        except SettingsError as error:
            self.problems.append(f"The {name} could not be remembered: {error}")
        self._app.clear_notifications()
        self._app.notify(f"{name}: {value}", markup=False, timeout=2)
