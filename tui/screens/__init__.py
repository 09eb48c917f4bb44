"""The console's modal screens."""
