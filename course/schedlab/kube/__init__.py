"""kubectl's verbs on the official Kubernetes client."""
