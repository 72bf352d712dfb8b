"""Marks a class's submissions, and stores the results."""
