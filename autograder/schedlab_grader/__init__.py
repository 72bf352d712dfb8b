"""Exercises, checks and marking for schedlab."""
