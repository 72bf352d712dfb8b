"""Making, keeping and removing a cluster, on either backend."""
