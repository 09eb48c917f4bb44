"""Sources that look at files and folders."""
