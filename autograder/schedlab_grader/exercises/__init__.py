"""What an exercise is, and how a cluster is judged against one."""
