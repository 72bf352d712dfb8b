"""Kubernetes' matching rules on plain JSON objects: one copy for the explainer and the agent."""
