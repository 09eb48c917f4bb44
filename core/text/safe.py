"""Makes text fit to store: one printable line, bounded, with secrets masked."""

from .printable import printable, shorten
from .secrets import mask_secrets

LONGEST_TEXT = 10_000


def safe(text: str) -> str:
    return shorten(mask_secrets(printable(text)), LONGEST_TEXT)
