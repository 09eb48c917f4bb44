"""How the window is shared among the panes."""

from __future__ import annotations

LAYOUTS = ("auto", "stacked", "side-by-side")
SMALLEST = (60, 16)
WIDE_COLUMNS = 120
_PANE_FRAME = 3  # two borders and the heading
_BARS, _LEAST_PANE = 2, 5


def arrangement(layout: str, width: int, height: int, jobs: int) -> tuple[str, str] | None:
    """The grid's columns and rows; None in a window that is too small."""
    if width < SMALLEST[0] or height < SMALLEST[1]:
        return None
    wanted = (max(4, jobs) if jobs else 5) + _PANE_FRAME
    if layout == "side-by-side" or (layout == "auto" and width >= WIDE_COLUMNS):
        return (
            f"1fr {min(72, max(width * 3 // 10, min(40, width - SMALLEST[0])))}",
            f"{min(wanted, height - _BARS - _LEAST_PANE - 2)} 1fr",
        )
    return "1fr", f"{min(wanted, max(7, height - _BARS - 2 * _LEAST_PANE))} 1fr 1fr"
