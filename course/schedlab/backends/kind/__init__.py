"""A throwaway kind cluster, with real kubelets in containers."""
