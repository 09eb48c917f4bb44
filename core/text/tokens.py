"""The parts of a line that change by themselves: clocks, durations, rates, ids and retry counts.

All but the last are found by their shape. "attempt 7" and "record 7" have the same shape, so retry counts alone need
words; those are listed here for the languages that tools commonly speak.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable

# What changed, for parts that may just as well name the item being worked on. They count as weak evidence.
DOUBTFUL = ("a hash", "an old date")
POSITION = "a time"
DAY = 86400

_NUMBER = r"\d++(?:[.,]\d++)*+"
_START = r"(?<![A-Za-z\d_.])"
_END = r"(?![A-Za-z\d])"
_TIME = r"\d{1,3}:\d\d(?::\d\d)?+(?:[.,:]\d++)?+(?!\d)(?: ?[AaPp][Mm]\b)?+"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_TIME_UNIT = (
    r"(?:[nuµμm]?s|[mhd]| [nuµμm]?s| h| ?(?i:(?:milli|m)?se[ckg](?:s|[ou]nd[a-z]{0,3})?|min(?:s|ut[a-z]{0,3})?|hrs?"
    r"|hours?|heures?|horas?|stunden?|сек\w{0,5}|мин\w{0,4}|мс|с\b)| ?[秒分초])"
)
_RETRY = (
    r"attempt\w{0,3}|retr(?:y|ies|ying)|tr(?:y|ies|ying)|reconnect\w{0,3}|restart\w{0,3}|\w{0,16}versuch\w{0,2}"
    r"|wiederhol\w{0,5}|tentativ\w{1,2}|essais?|(?:re)?intent(?:os?|ando)|poging\w{0,2}|fors[öø][kg]|försök|yritys"
    r"|prób[aęy]|pokus|deneme|percobaan|попыт\w{2,3}|повтор\w{0,4}|спроб\w{1,2}|重[试試连]|[尝嘗][试試]|試行|リトライ|시도"
)
_ALIVE = (
    r"heart-?beat|keep-?alive|p[io]ng|poll(?:ing)?|health ?check|icmp_seq|wait(?:ing|ed)?|warte\w?|attente|esperando"
)
_SETBACKS = ("sleeping", "unavailable", "not ready", "refused", "backoff", "timed out")
_RETRY_HINTS = (
    *_SETBACKS,
    *("attempt", "try", "tries", "reconnect", "restart", "versuch", "wiederhol", "tentativ", "essai", "intent"),
    *("poging", "yritys", "pokus", "deneme", "percobaan", "beat", "alive", "ping", "pong", "poll", "check", "icmp"),
    *("wait", "warte", "attente", "esperando"),
)
_REPEAT_WORD = rf"(?<![a-z/])(?:{_RETRY}|{_ALIVE}|{'|'.join(_SETBACKS)})(?![a-z])"
_COUNT = r"\d++(?: ?(?:/|of|out of|von|de|di|sur|van|из) ?\d++)?+"


def _has(*hints: str) -> Callable[[str], bool]:
    return lambda lowered: any(hint in lowered for hint in hints)


def _has_long_token(lowered: str) -> bool:
    return any(len(word) >= 7 and not word.isalpha() for word in lowered.split())


def _may_repeat(lowered: str) -> bool:
    return not lowered.isascii() or any(hint in lowered for hint in _RETRY_HINTS)


def _stamp(match: re.Match[str], wall: float) -> str:
    """A timestamp from another day, in the middle of a line, may be how far a backfill has come."""
    date = "".join(filter(str.isdigit, match[0]))[:8]
    recent = any(date == time.strftime("%Y%m%d", time.gmtime(wall + days * DAY)) for days in (-1, 0, 1))
    return "the clock" if recent or not any(map(str.isalpha, match.string[: match.start()])) else "an old date"


def _epoch(match: re.Match[str], wall: float) -> str | None:
    return "the clock" if abs(int(match[0][:10]) - wall) < 2 * DAY else None


def _token(match: re.Match[str], _: float) -> str | None:
    """A run of letters and digits is an id if they mix as no name does."""
    token, line = match[0], match.string
    before, after = line[: match.start()], line[match.end() :]
    is_hex = not token.lower().strip("0123456789abcdef")
    labelled = before.rstrip("\"' =:#_-").lower().endswith(("id", "req", "request", "trace", "span", "session", "["))
    switches = len(re.findall(r"\d(?=\D)|\D(?=\d)", token))
    if labelled and is_hex and len(token) >= 8 and (switches or not before.endswith(" ")):
        # By chance a hex id may hold only digits. A rising row id is no id of this kind, and is rarely this long.
        return "an id" if switches or len(token) >= 16 else None
    if not switches or (not is_hex and (len(token) < 12 or switches < 3)):
        return None
    names_a_file = before.endswith("/") or (after[:1] == "." and after[1:2].isalpha())
    return "a hash" if names_a_file or (is_hex and len(token) in (7, 12, 40, 64)) else "an id"


def _bracketed_count(match: re.Match[str], _: float) -> str | None:
    return "a retry count" if re.search(_REPEAT_WORD, match.string.lower()) else None


# (gate, pattern, what it finds). Compiling every pattern would cost a short command a third of its time, so each is
# tried only on lines that pass its gate. Order matters: what one rule takes, the later ones do not see.
_RULES: tuple[tuple[Callable[[str], bool], str, str | Callable[[re.Match[str], float], str | None]], ...] = (
    (_has(":"), rf"(?<!\d)\d{{4}}[-/.]\d\d[-/.]\d\d[T _,-]{{1,3}}{_TIME}(?:Z| ?[+-]\d\d:?\d\d)?+", _stamp),
    (_has(":"), rf"(?<!\d)\d\d?[-/.](?:\d\d?|{_MONTH})[-/.]\d{{2,4}}[ :,-]{{1,3}}{_TIME}", "the clock"),
    (
        _has(":"),
        rf"{_WEEKDAY}(?:{_MONTH}  ?\d\d?|(?<!\d)\d\d? {_MONTH}),?(?: \d{{4}},?)? {_TIME}"
        r"(?:(?: [A-Z]{3,4})? 20\d\d\b)?",
        "the clock",
    ),
    (_has_long_token, r"(?<!\d)20\d{6}[T_-]\d{6}(?:\.\d++)?+Z?(?!\d)", _stamp),
    (_has_long_token, r"(?<![\da-fA-F])[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}|\b0x[\da-f]{9,}+", "an id"),
    (_has(":"), r"(?:(?<=\d\.\d)|(?<=\d\.\d\d)|(?<=\d\.\d{3})|(?<=localhost)|(?<=:1\])):[3-6]\d{4}\b", "an id"),
    (
        _has("time", "t=", "t =", "pos", " to "),
        rf"(?i:(?<![a-z])(?<!elapsed.)(?<!total.)(?<!wait.)(?<!run.)(?:(?:time|t|pos|position) ?[=:]|up to)) ?"
        rf"(?:{_TIME}|{_NUMBER} ?s\b)",
        POSITION,
    ),
    (_has(":"), rf"(?<![\d.]){_TIME}", "the clock"),
    (_has("pt"), rf"\bPT(?:{_NUMBER}[HMS]){{1,3}}\b", "a duration"),
    (_has_long_token, r"(?<![\w.])[12]\d{9}(?:\d{3}){0,3}(?:\.\d++)?+(?!\d)", _epoch),
    (_has("]"), r"^\s*+\[ *+\d++\.\d++\]", "the clock"),
    (
        _has("req", "trace", "span", "sess", "corr", "conn"),
        r"(?i)(?<![a-z])(?:(?:req|request|trace|span|session|correlation|conn|connection)[-_]?id|req|trace)"
        r"\"?[=:] ?\"?(?=[\d-]*+[a-z]|\d{6})[\w-]{4,}+(?![/.:])",
        "an id",
    ),
    (_has("["), r"\[(?=\d*+[a-f])(?=[a-f]*+\d)[\da-f]{5,}+\]", "an id"),
    (_has_long_token, r"(?<![A-Za-z\d])(?=[A-Za-z]*+\d)[A-Za-z\d]{7,}+", _token),
    (_has("pid"), r"\[(\d++)\](?=.{0,200}?(?i:\bpid)\W{1,3}\1\b)", "an id"),
    (_has("pid", "]"), r"(?i:\bpid)\W{1,3}\d++|(?<=[a-z]\[)\d++(?=\]:)|\[\d{3,}+\](?= \[[A-Z]{4,8}\])", "an id"),
    (
        _has("/", " per "),
        rf"{_START}{_NUMBER} ?(?:[^\W\d]{{0,12}}(?: [a-z]{{1,12}})? ?(?:/ ?| per )"
        rf"(?:s|sec|second|min|minute|h|hr|hour|с|秒)|[nuµm]?s/[a-z]{{1,12}}){_END}",
        "the rate",
    ),
    (_has("ps", "hz"), rf"{_START}{_NUMBER} ?(?i:[kmg]?i?(?:[bfqrtw]ps|i?ops|hz))\b(?![=:])", "the rate"),
    (
        _has("ps", "speed", "rate", "through", "latency", "/s"),
        rf"(?i)(?<![a-z])(?:[bfqrtw]ps|speed|(?:bit)?rate|throughput|latency|[a-z]{{1,12}}/s(?:ec)?)"
        rf"\"?[=: ] *+{_NUMBER}(?: ?[kmg]?i?b\b|[kmgx])?",
        "the rate",
    ),
    (bool, rf"{_START}(?:{_NUMBER}{_TIME_UNIT}){{1,4}}{_END}", "a duration"),
    (
        _has("eta", "elapsed", "uptime", "idle", "sec"),
        rf"(?i)(?<![a-z])(?:eta|elapsed|uptime|idle|sec(?:ond)?s)(?:[ _](?:time|m?s))?\"?[=: ] *+{_NUMBER}",
        "a duration",
    ),
    (
        _may_repeat,
        rf"(?i)(?<![a-z/])(?:{_RETRY})[\W_]{{0,6}}+(?:(?:no|nr|n°|num|number|count|left)\W{{0,3}})?{_COUNT}",
        "a retry count",
    ),
    (
        _may_repeat,
        rf"(?i)(?<![a-z/])(?:{_ALIVE})[\W_]{{0,6}}+(?:(?:no|nr|n|num|count|seq|id)\W{{0,3}})?{_COUNT}"
        r"(?! (?!ttl)[a-z]{4})",
        "a retry count",
    ),
    (
        lambda lowered: _may_repeat(lowered) or "times" in lowered,
        rf"(?i)(?<!\d)\d++(?:(?:st|nd|rd|th|\.|e|ème|[ºª°]) ?(?:{_RETRY})"
        r"|(?: more| failed)? (?:attempts|retries|tries|times|versuche|tentatives|intentos)| ?次(?=重|尝|嘗)| ?回目)",
        "a retry count",
    ),
    (
        _has("fail", "errors", "timeouts"),
        rf"(?i)(?<![a-z])(?:failures|fails|errors|timeouts)\"?[=:] ?{_COUNT}",
        "a retry count",
    ),
    (_may_repeat, rf"(?i){_START}{_COUNT} (?:checks|polls|probes)\b", _bracketed_count),
    (_may_repeat, rf"(?:[(\[#]|\.\.\.|…) ?{_COUNT}[)\]]?(?=\W*+$)|^\W*?[(\[#]{_COUNT}[)\]]?", _bracketed_count),
)


def mask(line: str, wall: float) -> tuple[str, dict[str, str]]:
    """The line without what changes by itself, and what was taken out, by kind. `wall` tells clocks from data."""
    taken: dict[str, str] = {}
    lowered = line.lower()
    for gate, pattern, finds in _RULES:
        if not any(digit in line for digit in "0123456789"):
            break
        if not gate(lowered):
            continue

        def take(match: re.Match[str], finds: str | Callable[[re.Match[str], float], str | None] = finds) -> str:
            kind = finds if isinstance(finds, str) else finds(match, wall)
            if kind is None:
                return match[0]
            taken[kind] = f"{taken.get(kind, '')} {match[0]}"
            return " "

        line = re.sub(pattern, take, line)
    return line, taken


def gist(text: str, wall: float) -> str:
    """Equal for texts that differ only in case, spacing, punctuation and noise."""
    rest, taken = mask(text, wall)
    pieces = re.findall(r"\d+|[^\W\d_]+", (rest + taken.get("a hash", "")).casefold())
    return "".join(f" {piece} " if piece.isdecimal() else piece for piece in pieces)
