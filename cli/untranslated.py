"""Loads `argparse` with a stand-in for `gettext`. Import it before anything that imports `argparse`.

Headway speaks only English. Loading `gettext`, and its search for translations, would cost a short command a twentieth
of its time.
"""

import sys
from types import ModuleType


def _load_argparse() -> None:
    if "gettext" in sys.modules:
        return
    stand_in = sys.modules["gettext"] = ModuleType("gettext")
    vars(stand_in).update(gettext=str, ngettext=lambda one, several, count: one if count == 1 else several)
    try:
        __import__("argparse")
    finally:
        del sys.modules["gettext"]


_load_argparse()
