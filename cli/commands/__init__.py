"""One module for each command, with `configure(parser)` and `execute(call)`."""
