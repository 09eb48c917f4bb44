"""Masking of a command line, argument by argument.

In running text, where a secret ends is a guess. Here it is known: a secret runs to the end of its argument. A shell's
script is split into its own commands and arguments first. In doubt, an argument is masked.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .printable import ESCAPE, printable, shorten
from .secrets import MASK, NAME, NAME_HINTS, mask_secrets

_SHORT_NAMES = ("key", "pw", "pat", "psk", "pin", "otp", "jwt", "auth", "bearer", "creds", "webhook")
_HINTS = (*NAME_HINTS, *_SHORT_NAMES, "cookie")
_NAME = (
    rf"(?ai)(?:(?<!by)(?<!com)(?<!low)(?<!high)(?<!band){NAME}(?:[-_]?(?:key|id|value|base|string|\d)){{0,2}}"
    rf"|authorization|cookie|(?<=[-_.])(?:{'|'.join(_SHORT_NAMES)}))"
)
_NAMED_VALUE = rf"""{_NAME}\\?["']?\s{{0,40}}+(?:=>|:=|==|=|:(?!:))\s{{0,40}}+"""
_NO_SECRET = r"(?i)true|false|null|none|\d{0,3}"
# USER:PASSWORD@HOST, in a URL or by itself. The password may hold anything, so it runs to the last "@".
_LOGIN_AT_HOST = r"(?s)(?:://[^\s/:\[]{0,200}+|^'?(?:[\w.-]{1,100}+=){0,2}[\w.-]{1,100}+):(?!//|\d{1,5}[/?#])"
_USER_FLAG = r"-[a-zA-Z]{0,8}[uU]|--?[\w-]{0,30}(?:user(?:name)?|login)"
_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "su")
_DEEPEST_SCRIPT = 4
_LONGEST_SCRIPT = 4000  # what follows the word that reaches this is left out, as it would never be shown
_SHELL_TOKEN = r"""(?s)((?:[^\s;&|()`'"\\]|\\.?|'[^']*+'?|"(?:\\.?|[^"\\])*+"?)++)|[;&|()`\n]"""
_SHELL_QUOTING = r"""(?s)\\(.)|'([^']*+)'?|"((?:\\.?|[^"\\])*+)"?"""
_READS_A_SECRET = ("-stdin", "--with-token", "sudo -S", "chpasswd", "--passphrase-fd", "kinit")

# The flags whose value is a secret only to certain programs, by the start of the program's name.
_FLAGS = {
    ("sshpass", "login", "mongo", "cqlsh", "beeline", "twine", "useradd", "usermod", "cypher-shell"): ("-p",),
    ("sqlcmd", "bcp", "isql", "osql", "tsql", "zip", "unzip", "mosquitto_", "ipmitool"): ("-P",),
    ("redis-", "valkey-", "keydb-"): ("-a",),
    ("ldap",): ("-w",),
    ("security",): ("-w", "-p", "-P"),
    ("openssl",): ("-k", "-K", "-hmac", "-passin", "-passout"),
    ("ssh-keygen",): ("-N", "-P"),
    ("snmp",): ("-c", "-A", "-X"),
    ("curl",): ("-b",),
    ("secret",): ("-b", "--body", "--value", "--from-literal"),
    ("xfreerdp",): ("/p:",),
}
# To these, -p alone asks for the password.
_ATTACHED_FLAGS = {("mysql", "mariadb", "7z", "rar", "unrar"): ("-p", "-hp")}
# What parts the user from the password, where it is not only ":"; rsync's and scp's -u take no user.
_LOGIN_MARKS = {("smb", "rpcclient", "net"): "%", ("lftp",): ",", ("rsync", "scp"): ""}
_LOGIN_FLAGS = {("http", "xh"): ("-a",), ("ab",): ("-A", "-P"), ("curl",): ("-E", "--cert")}
_ORACLE = ("sqlplus", "sqlldr", "expdp", "impdp", "rman")  # USER/PASSWORD@SERVICE
# All that follows these words, but for flags, may be a password.
_TAKE_PASSWORDS = ("htpasswd", "add_user", "change_password", "wpa_passphrase")


def shown_command(words: Iterable[str], limit: int) -> str:
    """One masked, printable line of at most `limit` characters."""
    shown = ""
    for word in mask_arguments(words):
        shown += f" {_quoted(printable(word))}"
        if len(shown) > limit + 1:
            break
    return shorten(mask_secrets(shown[1:]), limit)  # for shapes that span arguments, such as `Bearer TOKEN`


def shown_line(line: str, limit: int) -> str:
    """The same for a shell's command line, which is masked as the argument of `sh -c` is."""
    *_, masked = mask_arguments(["sh", "-c", line])
    return shorten(mask_secrets(printable(masked)), limit)


def mask_arguments(words: Iterable[str]) -> Iterator[str]:
    return map(_Command(0).mask, words)


class _Command:
    """Takes a command's words in order. Any of them may name the program, as after `sudo` or `docker exec`."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._previous = ""
        self._names: set[str] = set()
        self._flags: dict[str, bool] = {}  # whether the secret may also be the next word
        self._login_flags: set[str] = set()
        self._login_marks = {":"}

    def mask(self, word: str) -> str:
        if "\x1b" in word:
            word = re.sub(ESCAPE, _without_escape, word).replace("\x1b", "\ufffd")
            word = "\n".join(map(printable, word.split("\n")))
        if self._is_script(word):
            masked = mask_secrets(self._mask_script(word))
        elif (start := self._secret_start(word)) is not None:
            masked = self._mask_within(word[:start] + MASK)
        else:
            masked = self._mask_within(word)
            self._note_program(word.rpartition("/")[2])
        self._previous = word
        return masked

    def _mask_within(self, word: str) -> str:
        # With spaces, it may be a command for another shell, as ssh takes one. Its secrets go first, as the last "@"
        # may be in one of them.
        return mask_secrets(_mask_login_at_host(self._mask_script(word) if " " in word else word))

    def _is_script(self, word: str) -> bool:
        flag = self._previous
        takes_script = flag[:1] == "-" and flag[1:].isalpha() and "c" in flag
        return takes_script and not self._names.isdisjoint(_SHELLS) and not word.startswith("-")

    def _mask_script(self, script: str) -> str:
        if self._depth == _DEEPEST_SCRIPT:
            return MASK
        if script.replace(" ", "").isalpha() and not any(hint in script.lower() for hint in _HINTS):
            return script
        command, feeds_a_secret = _Command(self._depth + 1), any(sign in script for sign in _READS_A_SECRET)

        def mask_token(token: re.Match[str]) -> str:
            nonlocal command
            if not token[1]:
                command = _Command(self._depth + 1)
                return token[0]
            word = re.sub(_SHELL_QUOTING, _unquoted, token[1])
            is_fed = feeds_a_secret and (word.startswith("<<<") or command._names & {"echo", "printf", "<<<"})
            masked = command.mask(word)
            return MASK if is_fed else token[0] if masked == word else _quoted(masked)

        ends = (token.end() for token in re.finditer(_SHELL_TOKEN, script))
        end = next((end for end in ends if end > _LONGEST_SCRIPT), len(script))
        return re.sub(_SHELL_TOKEN, mask_token, script[:end]) + ("…" if end < len(script) else "")

    def _secret_start(self, word: str) -> int | None:
        starts = (self._after_flag(word), self._after_user(word), _after_name(word))
        start = min((start for start in starts if start is not None), default=None)
        return 5 if start == 0 and word.startswith("pass:") and self._previous.startswith("-pass") else start

    def _after_flag(self, word: str) -> int | None:
        previous = self._previous
        if self._flags.get(previous) or (self._flags.get(f"-{previous[-1:]}") and _is_cluster(previous)):
            if "sshpass" in self._names:
                self._flags.pop("-p", None)  # the next is ssh's port
            return 0
        for flag in self._flags:
            if word.startswith(flag) and word != flag:
                return len(flag) + (word[len(flag)] == "=")
        if not word.startswith("-") and (
            not self._names.isdisjoint(_TAKE_PASSWORDS) or self._names >= {"vault", "login"}
        ):
            return 0
        # A name that is no flag takes a value in `config set NAME VALUE` and the like.
        takes_value = previous.startswith("-") or previous == "password" or self._names & {"set", "config", "setx"}
        if takes_value and not previous.startswith("--no-") and not word.startswith("--") and _has_hint(previous):
            return 0 if re.search(rf"{_NAME}\Z", previous) and not re.fullmatch(_NO_SECRET, word) else None
        return None

    def _after_user(self, word: str) -> int | None:
        if "/" in word[1:] and word[0] not in "@/." and not self._names.isdisjoint(_ORACLE):
            return word.index("/") + 1
        marks = [at for mark in self._login_marks if (at := word.find(mark)) >= 0]
        if not marks or word.startswith("//", at := min(marks) + 1):
            return None
        flags = [self._previous]
        if word.startswith("-"):
            # The user may be attached: --user=ann or -uann.
            flags = [word.partition("=")[0], *(word[:end] for end in range(2, min(at, 6)) if word[1] != "-")]
        if any(flag in self._login_flags or (flag[:1] == "-" and re.fullmatch(_USER_FLAG, flag)) for flag in flags):
            return None if re.fullmatch(r"(?:-.*?)?\d+:\d{1,5}", word) else at  # a uid and a gid
        return None

    def _note_program(self, name: str) -> None:
        self._names.add(name)
        for table, takes_next in ((_FLAGS, True), (_ATTACHED_FLAGS, False)):
            for programs, flags in table.items():
                if name.startswith(programs):
                    self._flags |= dict.fromkeys(flags, takes_next)
        for programs, flags in _LOGIN_FLAGS.items():
            if name.startswith(programs):
                self._login_flags.update(flags)
        for programs, mark in _LOGIN_MARKS.items():
            if name.startswith(programs) and not self._previous.startswith("-"):
                self._login_marks = self._login_marks | {mark} if mark else set()


def _after_name(word: str) -> int | None:
    if ("=" not in word and ":" not in word) or not _has_hint(word) or word.startswith(("PWD=/", "OLDPWD=/")):
        return None
    found = re.search(_NAMED_VALUE, word)
    return found.end() if found and not re.fullmatch(_NO_SECRET, word[found.end() :]) else None


def _mask_login_at_host(word: str) -> str:
    at = word.rfind("@")
    if at < 0 or word.startswith("@sha256:", at) or not (user := re.search(_LOGIN_AT_HOST, word[:at])):
        return word
    return user.string[: user.end()] + MASK + word[at:]


def _without_escape(escape: re.Match[str]) -> str:
    """A stray ESC seems to begin a sequence. The quotes and spaces after it stay, as they say where a secret ends."""
    is_stray = "'" in escape[0] or '"' in escape[0] or (" " in escape[0] and escape[0][1] not in "]PX^_")
    return escape[0] if is_stray else ""


def _has_hint(word: str) -> bool:
    lowered = word.lower()
    return any(hint in lowered for hint in _HINTS)


def _is_cluster(word: str) -> bool:
    return word[:1] == "-" and 2 < len(word) <= 5 and word[1:].isalpha()


def _unquoted(piece: re.Match[str]) -> str:
    return re.sub(r'\\(["\\$`])', r"\1", piece[3]) if piece[3] else piece[1] or piece[2] or ""


def _quoted(word: str) -> str:
    if word and " " not in word:
        return word
    if "'" in word and not any(special in word for special in '"$`\\!'):
        return f'"{word}"'
    return "'" + word.replace("'", "'\\''") + "'"
