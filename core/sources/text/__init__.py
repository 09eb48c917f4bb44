"""Sources that read text as it is appended."""
