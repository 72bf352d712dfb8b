"""Searches for a cluster in which a spec breaks a task's rule. All of it is pure.

A search returns the simplest such cluster, or nothing if the spec keeps the rule.
"""
