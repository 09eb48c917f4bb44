"""Chooses the back end for this operating system, and loads only that one."""

import sys

from .interface import System


def this_system() -> System:
    if sys.platform == "linux":
        from .linux import Linux

        return Linux()
    from .portable import Portable

    return Portable()
