"""`headway audit`"""

from __future__ import annotations

import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from functools import partial

from ...core.engine.intake import is_tag
from ...core.model import AuditEntry
from ...core.queries.json_views import audit_json
from ...core.queries.stored import Stored
from .. import flags
from ..call import Call, complain, print_json_array, print_lines
from ..parser import whole_number

ROWS = 100
FOLLOW_SECONDS = 0.2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", nargs="?", metavar="TAG|verify", help="one job's entries; or check the hash chain")
    parser.add_argument("--follow", action="store_true", help="go on printing new entries")
    parser.add_argument(
        "--limit", type=whole_number, metavar="N", help=f"the last N (default: {ROWS} as text, all as JSON)"
    )


def execute(call: Call) -> int:
    stored, tag, limit = call.stored, call.args.tag, flags.limit(call, ROWS)
    if tag == "verify":
        return _verify(call)
    # Entries outlive their job, so a tag is unknown only if it has none.
    if tag is not None and not (is_tag(tag) and stored.count_audit_entries(tag)):
        tag = call.subject().tag
    if limit is not None and not call.json and (earlier := stored.count_audit_entries(tag) - limit) > 0:
        print_lines([f"… {earlier:,} earlier entries left out; raise --limit"])
    if call.args.follow:
        return _follow(call, tag, limit)
    if call.json:
        return print_json_array(call.in_parts(stored.audit_seqs(tag, limit), partial(_as_json, tag)))
    _print(call, stored.audit_entries(tag, limit=limit))
    return 0


def _as_json(tag: str | None, stored: Stored, seqs: Sequence[int]) -> str:
    return ", ".join(map(audit_json, stored.audit_entries(tag, after=seqs[0] - 1, until=seqs[-1])))


def _print(call: Call, entries: Iterable[AuditEntry]) -> int:
    """Returns the last number printed."""
    last = 0
    for entry in entries:
        last, action = entry.seq, f"{entry.action} REFUSED" if entry.refused else entry.action
        if call.json:
            print(audit_json(entry))
        else:
            print_lines([f"{entry.seq:>5}  {entry.at}  {entry.actor}  {action}  {entry.tag or '-'}  {entry.detail}"])
    return last


def _follow(call: Call, tag: str | None, limit: int | None) -> int:
    stored = call.stored
    before = stored.last_audit_seq()
    last = max(before, _print(call, stored.audit_entries(tag, limit=limit)))
    while True:
        call.engine.check_store_is_kept()
        sys.stdout.flush()
        time.sleep(FOLLOW_SECONDS)
        last = max(last, _print(call, stored.audit_entries(tag, after=last)))


def _verify(call: Call) -> int:
    seqs = range(1, call.stored.count_audit_entries() + 1)
    parts = call.in_parts(seqs, lambda own, part: own.verify_audit_part(part))
    chain = call.stored.verify_rest_of_audit(parts)
    if chain.broken_at is None:
        lines = [f"the audit log is intact: {chain.entries:,} entries, head {chain.head}"]
        return call.answer(lambda: {"ok": True} | chain.as_dict(), lambda: lines)
    verdict = f"the audit log is broken: entry {chain.broken_at} {chain.problem}"
    call.answer(lambda: {"ok": False} | chain.as_dict(), lambda: [verdict])
    if not sys.stdout.isatty():
        complain(verdict)
    return 1
