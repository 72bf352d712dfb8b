"""Puts verdicts, scores, events and a fix together, for each thing that can be explained."""

from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.files import explain_file
from schedlab.explain.stories.overview import explain_all
from schedlab.explain.stories.pods import explain_pod
from schedlab.explain.stories.targets import explain_named

__all__ = ["Evidence", "explain_all", "explain_file", "explain_named", "explain_pod"]
