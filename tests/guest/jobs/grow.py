"""Touches ever more memory. With `pool`, a worker does, and the pool waits for ever for the result once that is killed."""

import sys
import time


def grow():
    kept = []
    while True:
        kept.append(b"x" * 2**20)
        time.sleep(0.02)


if sys.argv[1:] == ["pool"]:
    import multiprocessing

    with multiprocessing.Pool(2) as pool:
        pool.apply(grow)
else:
    grow()
