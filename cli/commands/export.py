"""`headway export`"""

from __future__ import annotations

from argparse import ArgumentParser

from ...core.queries.review_bundle import bundle
from ...core.queries.text_views import last_diagnosis
from ...core.sampling.on_request import inspect_job
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tag", metavar="TAG")


def execute(call: Call) -> int:
    job = call.engine.job(call.args.tag)
    markdown = bundle(call.engine, job, inspect_job(call.engine, job) if job.live else last_diagnosis(call.engine, job))
    return call.answer(lambda: {"tag": job.tag, "markdown": markdown}, markdown.splitlines)
