"""Masking of tokens, passwords and URL credentials, for all that is stored or exported.

Every repeat in a pattern is possessive or bounded, so the time taken is linear in the text.
"""

import re

MASK = "***"
_KEYS = ("api", "access", "private", "secret", "account", "master", "license", "signing", "encryption")
_NAME = rf"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|credentials?|(?:{'|'.join(_KEYS)})[-_]?key)"
_KEY_HINTS = ("_key", "-key", *(f"{kind}key" for kind in _KEYS))
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", *_KEY_HINTS)
_QUOTE = r"""(?:\\?["'])?+"""
# Quoted, or bare up to a space or to what looks like the next field.
_VALUE = (
    r"""(?:\\"(?:(?!\\").)*+(?:\\")?|b?"(?:\\.|[^"\n])*+"?|b?'(?:\\.|[^'\n])*+'?"""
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

# Each rule is (hints, pattern); group 1 is kept. Compiling every pattern would slow each command by a fifth, so a
# pattern is only tried on text that holds one of its hints.
_RULES = (
    (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\n|\\n| )?+)(?s:(?!\n?-----END).)++",
    ),
    (("private key",), rf"()(?<![^\s])(?:{_BASE64}|=){{1,76}}+(?=\s-----END [A-Z ]{{0,30}}PRIVATE KEY)"),
    (("@",), r"(://)[\w.~%-]{20,500}+(?=:[^\s/]{0,500}@)"),
    # A URL that was taken for a path has lost a slash.
    (("@",), r"(://?+[^\s/:\[]{0,200}+:)(?:[^\s/]{1,500}(?=@)|(?!\d{1,5}[/?#])[^\s@]{1,500}+(?=@))"),
    (("@",), r"(://)[\w.~%-]{16,500}+(?=@)"),
    (tuple(f"{scheme}://" for scheme in _TOKEN_SCHEMES), rf"(\b(?:{'|'.join(_TOKEN_SCHEMES)})://)[^\s\"']++"),
    (("hooks.slack", "/webhooks/"), r"(hooks\.slack\.com/\w++/|/api/webhooks/)[\w/-]++"),
    ((":aa",), r"(\d{6}:)AA[\w-]{30,}+"),
    (
        ("authorization", "cookie"),
        rf"""(?ai)((?:authorization|cookie){_QUOTE} ?[:=] ?+{_QUOTE})(?!(?:denied|failed|required|ok)\b)[^"'\n]++""",
    ),
    (("bearer ",), r"(?ai)(\bbearer )(?!authentication|authorization|credentials)[\w.~+/=-]{8,}+"),
    (
        _NAME_HINTS,
        rf"(?ai)((?={_NAME})(?!{_HARMLESS}){_NAME}(?:[-_](?:key|id|value|base)){{0,2}}+{_QUOTE}"
        rf" {{0,40}}+(?:=>|:=|[:=](?![:=])) {{0,40}}+){_NO_VALUE}{_VALUE}",
    ),
    # A flag and its value, on a command line or in a printed list of arguments.
    (
        _NAME_HINTS,
        rf"""(?ai)((?<![^\s"'])--?+(?!no-)[\w-]{{0,40}}(?={_NAME})(?!{_HARMLESS}){_NAME}(?: ++|["'], ?))"""
        rf"""(?!["']?-){_VALUE}""",
    ),
    # After a mere space, only what mixes letters and digits is taken for a secret.
    (
        ("password", "secret", "token", "api key", "access key", *_KEY_HINTS),
        r"(?ai)((?:password|secret|token|(?:api|access)[-_ ]?key)(?: is)? )"
        r"(?=[^\s\d]{0,80}+\d)(?=[^\sa-z]{0,80}+[a-z])[^\s/.\"'=:(\[]{7}[^\s\"',;]*+",
    ),
    (("password", "identified by"), r"((?:PASSWORD|(?i:identified by|with password)) )'[^'\n]*+'?"),
    (("</",), rf"(?ai)(<[\w:-]{{0,40}}{_NAME}>)[^<\n]++(?=</)"),
    (("sig=", "signature=", "key=", "auth="), rf"(?ai)([?&](?:[\w-]{{0,20}}signature|sig|key|auth)=){_VALUE}"),
    (("_key=", "_auth=", '"auth"'), rf"""([A-Z]_(?:KEY|AUTH)=|\b_auth=|"auth": ?(?=")){_VALUE}"""),
    (("-u ", "--user"), r"""((?<!\S)(?:-u|--user)[ =]["']?+[^\s:]{1,100}+:)(?!\d{1,5}\b|//)[^\s"']++"""),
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
_KEY_LINE = rf"(?<!\S)(?=\S{{0,69}}[a-z])(?=\S{{0,69}}[A-Z])(?=\S{{0,69}}\d){_BASE64}{{64}}(?:{_BASE64}{{6}})?(?!\S)"


def mask_secrets(text: str) -> str:
    # These common words hold a hint, but are never a secret's name.
    lowered = text.lower().replace("passed", " ").replace("passing", " ").replace("tokens", " ")
    for hints, pattern in _RULES:
        for hint in hints:
            if hint in lowered:
                text = re.sub(pattern, rf"\g<1>{MASK}", text)
                break
    if not _KEY_WIDTHS.isdisjoint(map(len, text.split())):
        text = re.sub(_KEY_LINE, MASK, text)
    return text
