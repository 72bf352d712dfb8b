"""Every subclass and patch of nbgrader."""
