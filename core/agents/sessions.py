"""A Python program of release 0.1.0 imports this name as it ends the last live job, and would crash without it."""


def watching_agents(_store: object) -> bool:
    return False
