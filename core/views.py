"""A `run --json` of release 0.1.0 imports this name as its command exits, and would lose the exit status without it."""

from .queries.json_views import standing_view

job_view = standing_view
