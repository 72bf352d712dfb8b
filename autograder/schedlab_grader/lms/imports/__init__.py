"""Reads a bulk download of work, and finds whose each part is."""
