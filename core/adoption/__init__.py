"""Work that nobody wrapped: something cheap says that it has begun, and the watcher finds and arms it."""
