"""The relay behind `headway run`."""
