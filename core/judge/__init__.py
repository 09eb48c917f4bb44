"""Whether text says anything new."""
