"""Masking of tokens, passwords and URL credentials, for all that is stored or exported.

`secret_spans` finds them in the uncut text, and all else here hides what it found. Every repeat in a pattern is
possessive or bounded, so the time taken is linear in the text.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from .printable import ESCAPE

Span = tuple[int, int]

MASK = "***"
_KEYS = ("api", "access", "private", "secret", "account", "master", "license", "signing", "encryption")
NAME = rf"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|credentials?|(?:{'|'.join(_KEYS)})[-_]?key)"
_KEY_HINTS = ("_key", "-key", *(f"{kind}key" for kind in _KEYS))
NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", *_KEY_HINTS)
_QUOTE = r"""(?:\\?["'])?+"""
# Quoted, or bare up to a space or to what looks like the next field.
_VALUE = (
    r"""(?:\\"(?:(?!\\")[^\r\n])*+(?:\\")?|b?"(?:\\.|[^"\r\n])*+"?|b?'(?:\\.|[^'\r\n])*+'?"""
    r"""|(?:[^\s"'&;,]|[&;,"'](?![\w.-]{1,40}=)(?=[^\s"',;:)\]}]))++)"""
)
_WORD_END = r"(?![^\s,;)\]}])"
# Ordinary output that only looks like a secret's name and value.
_HARMLESS = "|".join(
    (
        r"(?<![\w-])pass(?:[\"' ]?:| = )",  # a test's verdict
        r"(?:(?<=by)|(?<=com)|(?<=low)|(?<=high)|(?<=band))pass",
        r"(?:pass|token)\W{1,4}\d{1,3}(?:[./]\d{1,3}\w{0,2})?" + _WORD_END,  # a counter
        r"(?<![\w-])(?:token|credentials): (?:[a-z]{1,12}\.?|\W{1,5})" + _WORD_END,  # an error message
        r"pwd ?[:=] ?/",  # the working directory
    )
)
_NO_VALUE = rf"(?!(?:true|false|null|none|nil){_WORD_END})"
_PREFIXES = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "npm_", "pypi-", "dckr_pat_", "hf_"),
    *("sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "gsk_", "xai-", "dop_v1_", "hvs.", "ya29.", "AIza", "SG."),
    *("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-", "GOCSPX-", "AGE-SECRET-KEY-"),
)
_TOKEN_SCHEMES = ("slack", "discord", "tgram", "pover", "pbul", "gotify", "gotifys", "pagerduty", "msteams")
_BASE64 = r"[A-Za-z0-9+/]"

_KEY_BREAK = r"(?:\r?\n|(?:\\r)?\\n| )"
# These span lines. A key runs to its footer, or where that was cut off, for as long as it looks like one.
_PRIVATE_KEYS = (
    rf"(-----BEGIN [A-Z ]{{0,30}}PRIVATE KEY(?: BLOCK)?-----{_KEY_BREAK}?+)"
    rf"(?:(?s:(?!\r?\n?-----).){{1,20000}}+(?=\s*+-----END)|{_BASE64}{{8,}}+(?:{_KEY_BREAK}++{_BASE64}{{8,}}+)*+=*+)",
    rf"()(?<![^\s])(?:{_BASE64}|=){{1,76}}+(?=\s{{1,2}}-----END [A-Z ]{{0,30}}PRIVATE KEY)",
)

# Each rule is (hints, pattern); the secret is what follows group 1. Compiling every pattern would slow each command
# by a fifth, so a pattern is only tried on lines that hold one of its hints.
_RULES = (
    (("@",), r"(://)[\w.~%-]{20,500}+(?=:[^\s/]{0,500}@)"),
    # A URL that was taken for a path has lost a slash.
    (("@",), r"(://?+[^\s/:\[]{0,200}+:)(?:[^\s/]{1,500}(?=@)|(?!\d{1,5}[/?#])[^\s@]{1,500}+(?=@))"),
    (("@",), r"(://)[\w.~%-]{16,500}+(?=@)"),
    (("@tcp(", "@unix("), r"((?<![\w.-])[\w.-]{1,100}+:)\S{1,500}?(?=@(?:tcp|unix)\()"),  # Go's MySQL driver
    (("pass:",), rf"(-pass(?:in|out|word)? pass:){_VALUE}"),  # OpenSSL
    (tuple(f"{scheme}://" for scheme in _TOKEN_SCHEMES), rf"(\b(?:{'|'.join(_TOKEN_SCHEMES)})://)[^\s\"']++"),
    (("hooks.slack", "/webhooks/"), r"(hooks\.slack\.com/\w++/|/api/webhooks/)[\w/-]++"),
    ((":aa",), r"(\d{6}:)AA[\w-]{30,}+"),
    (
        ("authorization", "cookie"),
        rf"""(?ai)((?:authorization|cookie){_QUOTE} ?[:=] ?+{_QUOTE})(?!(?:denied|failed|required|ok)\b)[^"'\r\n]++""",
    ),
    (("bearer ",), r"(?ai)(\bbearer )(?!authentication|authorization|credentials)[\w.~+/=-]{8,}+"),
    (
        NAME_HINTS,
        rf"(?ai)((?={NAME})(?!{_HARMLESS}){NAME}(?:[-_](?:key|id|value|base)){{0,2}}+{_QUOTE}"
        rf" {{0,40}}+(?:=>|:=|[:=](?![:=])) {{0,40}}+){_NO_VALUE}{_VALUE}",
    ),
    # A flag and its value, on a command line or in a printed list of arguments.
    (
        NAME_HINTS,
        rf"""(?ai)((?<![^\s"'])--?+(?!no-)[\w-]{{0,40}}(?={NAME})(?!{_HARMLESS}){NAME}(?: ++|["'], ?))"""
        rf"""(?!["']?-){_VALUE}""",
    ),
    # After a mere space, only what mixes letters and digits is taken for a secret.
    (
        ("password", "secret", "token", "api key", "access key", *_KEY_HINTS),
        r"(?ai)((?:password|secret|token|(?:api|access)[-_ ]?key)(?: is)? )"
        r"(?=[^\s\d]{0,80}+\d)(?=[^\sa-z]{0,80}+[a-z])[^\s/.\"'=:(\[]{7}[^\s\"',;]*+",
    ),
    (("password", "identified by"), r"((?:PASSWORD|(?i:identified by|with password)) )'[^'\r\n]*+'?"),
    (("</",), rf"(?ai)(<[\w:-]{{0,40}}{NAME}>)[^<\r\n]++(?=</)"),
    (("sig=", "signature=", "key=", "auth="), rf"(?ai)([?&](?:[\w-]{{0,20}}signature|sig|key|auth)=){_VALUE}"),
    (("_key=", "_auth=", '"auth"'), rf"""([A-Z]_(?:KEY|AUTH)=|\b_auth=|"auth": ?(?=")){_VALUE}"""),
    (
        ("-u ", "-user", "curl "),
        r"""((?<!\S)(?:-[a-zA-Z]{0,5}u|--(?:proxy-)?user)[ =]["']?+[^\s:]{1,100}+:)(?!\d{1,5}\b|//)[^\s"']++""",
    ),
    (
        ("mysql", "mariadb", "sshpass", " login ", "redis-cli"),
        r"((?:mysql|mariadb)\w{0,8}+ (?:\S{1,80}+ ){0,12}?-p|sshpass -p ?"
        rf"| login (?:\S{{1,80}}+ ){{0,6}}?-p |redis-cli (?:\S{{1,80}}+ ){{0,8}}?-a ){_VALUE}",
    ),
    (
        tuple(prefix.lower() for prefix in _PREFIXES),
        rf"()(?<![\w-])(?:{'|'.join(_PREFIXES).replace('.', '[.]')})"
        r"(?=[\w-]{0,200}?[\dA-Z])[\w-]{16,}+(?:\.[\w-]{16,}+)*+",
    ),
    (("akia", "asia"), r"()\bA[KS]IA[A-Z0-9]{16}\b"),
    (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*+"),
)
# One line of a key, far from its header, as when output is stored line by line or cut to its tail.
_KEY_WIDTHS = frozenset((64, 70))
_KEY_LINE = (
    rf"()(?<!\S)(?={_BASE64}{{64}})(?=\S{{0,69}}[a-z])(?=\S{{0,69}}[A-Z])(?=\S{{0,69}}\d)"
    rf"{_BASE64}{{64}}(?:{_BASE64}{{6}})?(?!\S)"
)
# Hints are looked for without regard to case or to which digit it is.
_FOLD = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789\r", b"abcdefghijklmnopqrstuvwxyz000000000\n")
_FOLDED_RULES = [([hint.encode().translate(_FOLD) for hint in hints], pattern) for hints, pattern in _RULES]
_ALL_HINTS = ("private key", *{hint.decode() for hints, _ in _FOLDED_RULES for hint in hints})
_LONG_TEXT = 4096
_LONGEST_UNMARKED = 500  # of a secret that is known only by what follows it
_COLOUR_END = ("m", "K")
# As ESCAPE, but the text of a title or a link is left between its opening and its end.
_ESCAPE_OR_BRACKET = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\]\d*+;?|[ -/]*+[0-~])|\x07"


def mask_secrets(text: str, start: int = 0, end: int | None = None) -> str:
    """The text, or that part of it, with its secrets masked. The part is cut only after they have been found."""
    end, kept = len(text) if end is None else end, []
    for first, last in secret_spans(text):
        if start < last and first < end:
            kept += (text[start:first], MASK)
            start = last
    return "".join(kept) + text[start:end]


def mask_beginning(text: str) -> str:
    """For a text whose rest is not at hand: its last word goes too, since half of a secret is not recognised."""
    masked = mask_secrets(text)
    return masked[: max(masked.rfind(" "), len(masked) - _LONGEST_UNMARKED, 0)].rstrip() + "…"


def mask_output(data: bytes) -> bytes:
    """Raw terminal output with its secrets masked. All other bytes stay, the escapes within a secret too."""
    text = data.decode(errors="surrogateescape")
    text = _mask_between(text, rf"{ESCAPE}|\0++" if "\0" in text else ESCAPE if "\x1b" in text else None)
    # An escape may also part two words, or carry text of its own.
    if "\x1b" in text and re.search(r"\x1b(?!\[[\d;:]*+[mK])", text):
        text = _mask_between(text, _ESCAPE_OR_BRACKET, _gap)
    return text.encode(errors="surrogateescape")


def secret_spans(text: str) -> list[Span]:
    """Where the secrets are, in order and apart."""
    found = [
        (match.end(1), match.end())
        for pattern, places in _suspects(text)
        for start, end in places
        for match in re.compile(pattern).finditer(text, start, end)
    ]
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _suspects(text: str) -> Iterator[tuple[str, Iterable[Span]]]:
    """Each pattern that may match, with the lines on which it may."""
    folded = text.encode("ascii", "replace").translate(_FOLD)  # a byte for each character
    # These common words hold a hint, but are never a secret's name.
    folded = folded.replace(b"passed", b"......").replace(b"passing", b".......").replace(b"tokens", b"......")
    words = set(folded.split())
    has_key_line = not _KEY_WIDTHS.isdisjoint(map(len, words))
    if len(folded) <= _LONG_TEXT and not (has_key_line or any(map(folded.decode().__contains__, _ALL_HINTS))):
        return
    # A log repeats its words, so most hints are ruled out on a small fraction of its bytes.
    vocabulary = b" ".join(words) if len(folded) > _LONG_TEXT else None
    for hints, pattern in _FOLDED_RULES:
        if vocabulary is not None:
            hints = [hint for hint in hints if all(word in vocabulary for word in hint.split())]
        if present := [hint for hint in hints if folded.find(hint) >= 0]:
            yield pattern, {line for hint in present for line in _lines_with(hint, folded)}
    if b"private key" in folded:
        yield from ((pattern, [(0, len(text))]) for pattern in _PRIVATE_KEYS)
    if has_key_line:
        yield _KEY_LINE, [(0, len(text))]


def _lines_with(hint: bytes, folded: bytes) -> Iterator[Span]:
    end = 0
    while (at := folded.find(hint, end)) >= 0:
        start, end = folded.rfind(b"\n", 0, at) + 1, folded.find(b"\n", at)
        end = len(folded) if end < 0 else end
        yield start, end


def _mask_between(text: str, escapes: str | None, stand_in: Callable[[str], str] | None = None) -> str:
    """Finds secrets with each escape left out or read as its stand-in, and masks them between the escapes."""
    if escapes is None:
        return mask_secrets(text)
    if stand_in is None and not secret_spans(re.sub(escapes, "", text)):
        return text  # at half the cost of cutting it up
    from bisect import bisect_right

    pieces = re.split(f"({escapes})", text)
    shown = pieces.copy()
    shown[1::2] = map(stand_in or (lambda _: ""), pieces[1::2])
    if not (spans := secret_spans("".join(shown))):
        return text
    offsets, cuts = [0, *accumulate(map(len, shown))], {}
    for start, end in spans:
        index, mark = bisect_right(offsets, start) - 1, MASK
        while offsets[index] < end:
            if index % 2 == 0:
                cuts.setdefault(index, []).append((max(0, start - offsets[index]), end - offsets[index], mark))
                mark = ""
            index += 1
    for index, hidden in cuts.items():
        piece, kept, at = pieces[index], [], 0
        for start, end, mark in hidden:
            kept += (piece[at:start], mark)
            at = end
        pieces[index] = "".join(kept) + piece[at:]
    return "".join(pieces)


def _gap(escape: str) -> str:
    if not escape.startswith("\x1b["):
        return "\n"
    return "" if escape.endswith(_COLOUR_END) else " "
