"""`headway metrics`"""

from __future__ import annotations

import os
import sys
import time
from argparse import ArgumentParser

from prometheus_client import generate_latest, write_to_textfile

from ...core.engine.ledger import user_name
from ...core.errors import HeadwayError, UsageError
from ...core.policy.classes import check_seconds
from ...core.queries.prometheus import Metrics
from ...core.text.printable import printable
from ..call import Call, complain, print_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--textfile", metavar="FILE", help="write this .prom file for node_exporter, in one step")
    parser.add_argument("--every", metavar="DURATION", help="with --textfile: keep it fresh until stopped")
    parser.add_argument("--owner", metavar="NAME", help="tells this home's series from others' (default: your user)")


def execute(call: Call) -> int:
    path, every = call.args.textfile, call.args.every
    if path is None:
        if every is not None:
            raise UsageError("--every needs the file to keep: --textfile FILE")
        return _print(_read(call), call.json)
    if not path.endswith(".prom"):
        raise UsageError(f"node_exporter reads only files whose names end in .prom, unlike {path!r}")
    if every is not None:
        every = check_seconds(every, "--every")
    _write(_read(call), path)
    while every is not None:
        time.sleep(every)
        try:
            _write(_read(call), path)
        except HeadwayError as error:
            complain(error)  # if it lasts, the file goes stale, and that has an alert
    return call.answer(lambda: {"textfile": os.path.abspath(path)}, list)


def _read(call: Call) -> Metrics:
    # A call of its own finds a store that was replaced, and starts a watcher that has died.
    reading = Call(call.args)
    try:
        return Metrics(reading.engine, printable(call.args.owner or user_name()))
    finally:
        reading.close()


def _print(metrics: Metrics, as_json: bool) -> int:
    if as_json:
        print_json(
            {
                family.name: [{"labels": sample.labels, "value": sample.value} for sample in family.samples]
                for family in metrics.collect()
            }
        )
    else:
        sys.stdout.buffer.write(generate_latest(metrics))
    return 0


def _write(metrics: Metrics, path: str) -> None:
    umask = os.umask(0o022)  # node_exporter runs as another user
    try:
        write_to_textfile(path, metrics)
    except OSError as error:
        raise HeadwayError(f"cannot write {path}: {error.strerror}") from None
    finally:
        os.umask(umask)
