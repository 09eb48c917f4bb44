"""Starting the watcher, and telling from outside whether it works."""
