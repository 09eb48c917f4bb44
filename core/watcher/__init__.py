"""The background process that samples jobs and expires them."""
