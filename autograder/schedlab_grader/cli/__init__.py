"""The `start`, `labs`, `check` and `teach` commands, added to `schedlab` by entry point."""
