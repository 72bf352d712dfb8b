"""The confined kernel in which a submission runs."""
