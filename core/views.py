"""A `run --json` of release 0.1.0 imports this name as its command exits, and would lose the exit status without it."""

from .queries.json_views import job_view as job_view
