"""`headway export`"""

from __future__ import annotations

from argparse import ArgumentParser

from ...core.queries.review_bundle import bundle
from ...core.queries.text_views import last_diagnosis
from ...core.sampling.on_request import inspect_job
from .. import flags
from ..call import Call


def configure(parser: ArgumentParser) -> None:
    flags.add_subject(parser)


def execute(call: Call) -> int:
    job = call.subject()
    markdown = bundle(call.engine, job, inspect_job(call.engine, job) if job.live else last_diagnosis(call.engine, job))
    return call.answer(lambda: {"tag": job.tag, "markdown": markdown}, markdown.splitlines)
