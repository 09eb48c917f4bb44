"""Finding session logs, and reading them as they grow."""
