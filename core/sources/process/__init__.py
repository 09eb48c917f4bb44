"""Sources that read processes' counters."""
