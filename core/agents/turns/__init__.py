"""From events to the state of a turn, and what is wrong with it. No I/O and no clock."""
