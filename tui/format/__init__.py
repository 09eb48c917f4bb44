"""Jobs and records as lines of spans."""
