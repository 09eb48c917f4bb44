"""Makes files with plausible names. Usage: tree.py FOLDER COUNT SUFFIX CONTENT

CONTENT is a mean size in random bytes, or a text in which NAME stands for the file's stem.
"""

import itertools
import random
import sys
from pathlib import Path

FIRST = "async base core fast http json lazy local meta net raw safe text unit user wide".split()  # noqa: SIM905
SECOND = "buffer cache codec config driver event filter graph index lexer map queue reader row store table".split()  # noqa: SIM905
THIRD = ["", "_api", "_impl", "_io", "_ops", "_util"]


def names(count):
    """The same `count` distinct identifiers every time, 1536 at most."""
    every = [f"{first}_{second}{third}" for first, second, third in itertools.product(FIRST, SECOND, THIRD)]
    return random.Random(0).sample(every, count)


def main(folder, count, suffix, content):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names(int(count)):
        path = Path(folder, name + suffix)
        if content.isdigit():
            path.write_bytes(random.randbytes(int(int(content) * random.uniform(0.5, 1.5))))
        else:
            path.write_text(content.replace("NAME", name) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
