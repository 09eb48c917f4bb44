"""The words that say what a number stands for. "attempt 7" and "record 7" behave alike, so only a word can tell.

A word is one sign, and the judge calls nothing noise on one sign alone. All are in lower case.
"""

from collections.abc import Iterable

FILLERS = frozenset(("no", "nr", "n", "num", "number", "count", "seq", "id", "time"))  # as in "attempt no. 7"
ORDINALS = frozenset(("st", "nd", "rd", "th", "e", "ème"))
OF = frozenset(("of", "von", "de", "di", "sur", "van", "из"))
TIME_LABELS = frozenset(("elapsed", "uptime", "idle", "eta", "age", "waited", "seconds"))
RATE_LABELS = frozenset(("speed", "rate", "bitrate", "throughput", "latency", "fps", "qps", "rps", "tps"))
PROCESS_LABELS = frozenset(("pid", "port"))
GAUGES = frozenset(
    (
        *("cpu", "gpu", "mem", "memory", "ram", "vram", "rss", "heap", "load", "loadavg", "util", "utilization"),
        *("usage", "temp", "temperature", "power"),
    )
)
DEEDS = frozenset(
    (
        *("delivered", "sent", "saved", "stored", "wrote", "written", "inserted", "updated", "deleted", "removed"),
        *("uploaded", "downloaded", "copied", "moved", "imported", "exported", "processed", "published", "committed"),
        *("migrated", "indexed", "created", "converted", "archived", "acked", "insert", "update", "delete"),
    )
)
SCORES = frozenset(("acc", "accuracy", "cov", "coverage"))
# Stems, found anywhere in a word.
PASSING_IDS = ("pid", "port", "req", "trace", "span", "sess", "conn", "corr")
KEEP_ALIVES = ("heartbeat", "keepalive", "alive", "icmp")
_FAILURE_STARTS = (
    *("fail", "error", "refus", "unavail", "unreach", "unable", "cannot", "timeout", "denied", "could", "crash"),
    *("backoff", "retrying", "reconnecting", "restarting", "econn", "etimedout"),
    *("fehl", "erreur", "échec", "falló", "falha", "ошиб", "удалось"),
)
_FAILURE_STEMS = ("error", "backoff", "fehler", "失败", "失敗")  # as in ConnectionError
_FAILURE_PAIRS = ({"timed", "out"}, {"connection", "reset"})
TALLIES = frozenset(("failures", "errors", "timeouts"))
FAILED_STATUSES = frozenset(("429", "502", "503", "504"))  # of HTTP
_WAITS = frozenset(("waiting", "still", "sleeping", "pending", "not", "yet", "warte", "attente", "esperando"))
_TRIES = frozenset(
    (
        *("attempt", "attempts", "try", "tries", "trying", "retry", "retries", "retrying", "times", "poll", "ping"),
        *("reconnect", "reconnecting", "restart", "restarts", "restarting", *TALLIES),
        *("tentative", "essai", "intento", "reintento", "tentativo", "tentativa", "poging"),
    )
)
_TRY_STEMS = ("versuch", "попыт", "重试", "尝试", "試行", "リトライ", "시도", *KEEP_ALIVES)


def has(word: str, stems: Iterable[str]) -> bool:
    return any(stem in word for stem in stems)


def tell_of_a_failure(words: set[str]) -> bool:
    found = any(word.startswith(_FAILURE_STARTS) or has(word, _FAILURE_STEMS) for word in words)
    return "passed" not in words and (found or any(pair <= words for pair in _FAILURE_PAIRS))


def names_a_try(word: str) -> bool:
    return word in _TRIES or has(word, _TRY_STEMS)


def names_a_wait(word: str) -> bool:
    return word in _WAITS


def counts_tries(label: str, noun: str) -> bool:
    """As in "attempt 7" and "7 retries left", but not "retrying 7 payments"."""
    return names_a_try(noun) or (names_a_try(label) and not (len(noun) > 3 and noun.endswith("s")))
