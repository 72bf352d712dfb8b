"""One file for each of kube-scheduler's filter plugins, under the plugin's own name."""
