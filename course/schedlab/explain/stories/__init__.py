"""Puts verdicts, scores, events and a fix together, for each thing that can be explained."""

from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.gone import explain_gone
from schedlab.explain.stories.manifests import explain_manifest
from schedlab.explain.stories.pods import explain_pod
from schedlab.explain.stories.workloads import explain_workload

__all__ = ["Evidence", "explain_gone", "explain_manifest", "explain_pod", "explain_workload"]
