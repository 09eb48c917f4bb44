"""Where evidence comes from. Each source is one file with the interface in `base`."""
