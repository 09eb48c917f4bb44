"""Masking of tokens, passwords and URL credentials, for all that is stored or exported."""

import re

MASK = "***"
_NAME = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|api[-_]?key|(?:access|private|secret|account)[-_]?key|credentials?)"
)
_VALUE = r"""(?:"[^"\n]*+"?|'[^'\n]*+'?|[^\s"'&;,]++)"""
_NAME_HINTS = ("pass", "pwd", "secret", "token", "key", "credential")

# Each rule is (hints, pattern); group 1 is kept. Compiling every pattern would slow each command by a fifth, so a
# pattern is only tried on text that holds one of its hints.
_RULES = (
    (("private key",), r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----).*?(?=-----END|\Z)"),
    (("://",), r"(://[^\s/:@]{0,200}+:)[^\s/]{1,500}(?=@)"),
    (("://",), r"(://)[\w.~%-]{16,500}+(?=@)"),
    (("hooks.slack", "/webhooks/"), r"(hooks\.slack\.com/\w++/|/api/webhooks/)[\w/-]++"),
    (("authorization", "cookie"), r"""(?i)((?:authorization|cookie)["']?+ ?[:=] ?["']?+)[^"'\n]++"""),
    (("bearer ",), r"(?i)(\bbearer )[\w.~+/=-]{8,}+"),
    # "pass" and "passed: 5" are test results; a name must end in one of the words, or go on after a separator.
    (_NAME_HINTS, rf"""(?i)((?!(?<![\w-])pass["' ]?:){_NAME}(?:[-_](?:key|id|value))?+["']?+ ?[:=](?!:) ?){_VALUE}"""),
    (_NAME_HINTS, rf"(?i)((?<!\S)--?[\w-]{{0,40}}{_NAME} )(?!-){_VALUE}"),
    (("sig", "key=", "auth="), rf"(?i)([?&](?:[\w-]{{0,20}}signature|sig|key|auth)=){_VALUE}"),
    (("_key=", "_auth="), rf"([A-Z]_(?:KEY|AUTH)=){_VALUE}"),
    (("-u ", "--user"), r"""((?<!\S)(?:-u|--user)[ =]["']?+[^\s:]{1,100}+:)(?!\d+\b)[^\s"']++"""),
    (("mysql", "mariadb", "sshpass"), r"((?:(?:mysql|mariadb)\w{0,8} (?:\S{1,80} ){0,12}?-p|sshpass -p ?))[^\s]++"),
    (
        ("gh", "github_pat_", "glpat-", "sk-", "k_live_", "k_test_", "xox", "hf_", "npm_", "pypi-", "aiza"),
        r"()(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|hf_|npm_|pypi-|AIza)"
        r"(?=[\w-]{0,200}[\dA-Z])[\w-]{16,}+",
    ),
    (("akia", "asia"), r"()\bA[KS]IA[A-Z0-9]{16}\b"),
    (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*+"),
)


def mask_secrets(text: str) -> str:
    lowered = text.lower()
    for hints, pattern in _RULES:
        if any(hint in lowered for hint in hints):
            text = re.sub(pattern, rf"\g<1>{MASK}", text)
    return text
