"""The work behind each verb of `Cluster`."""
