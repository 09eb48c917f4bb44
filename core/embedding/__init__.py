"""Headway inside a user's Python program."""
