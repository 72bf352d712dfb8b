"""Marking one submission, with the checks kept out of the student's reach."""
