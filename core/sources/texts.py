"""A `run` of release 0.1.0 imports this name as its command exits, and would lose the exit status without it."""


def last_words(*_: object) -> list[object]:
    return []
