"""The embedded backend's node agent: what a kubelet reports, without running containers."""
