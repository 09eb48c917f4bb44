"""A job's processes: which they are, whether they live, and signalling them."""
