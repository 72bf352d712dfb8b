"""Exams: the same questions for everyone, in a variant for each."""
