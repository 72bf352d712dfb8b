"""Mutation testing of checks: each solution is tried again with one mistake in it."""
