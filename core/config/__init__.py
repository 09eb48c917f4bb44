"""Where a home and its settings are, and what those say."""
