"""A real control plane as the user's own processes, with the node agent for kubelets."""
