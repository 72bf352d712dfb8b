"""Fetching programs, from conda-forge or from their makers."""
