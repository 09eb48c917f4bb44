"""Text from jobs and for people."""
