"""Bringing a student's notebooks up to the current labs, with their work."""
