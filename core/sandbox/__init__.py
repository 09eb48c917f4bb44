"""Commands in a sandbox that cannot write the home have the watcher outside make their changes."""
