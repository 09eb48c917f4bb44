"""Building one job's sources and sampling them, for the watcher or on request."""
