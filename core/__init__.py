"""The policy, the store, the engine and the watcher: all of Headway but its interfaces."""

VERSION = "0.2.0"
