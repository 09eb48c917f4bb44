"""The one hash that Headway stores: BLAKE2b with 256 bits, as `b2sum -l 256` prints it."""

# This is `hashlib.blake2b`. Importing `hashlib` itself would load OpenSSL, at a tenth of a short command's time.
from _blake2 import blake2b

_EMPTY = blake2b(digest_size=32)  # copying it is a third faster than making one


def digest(data: bytes) -> str:
    (hashed := _EMPTY.copy()).update(data)
    return hashed.hexdigest()
