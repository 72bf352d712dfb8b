"""Explains any cluster from a dump of it. Nothing here starts a cluster or opens a connection."""

from schedlab.explain.dumps.questions import explain_dump, explain_file_on_dump

__all__ = ["explain_dump", "explain_file_on_dump"]
