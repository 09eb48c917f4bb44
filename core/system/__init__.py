"""The seam between Headway and the operating system."""
