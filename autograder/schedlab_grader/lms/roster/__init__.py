"""Reads a class list into the gradebook."""
