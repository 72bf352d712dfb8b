"""What people see in a notebook: the board, explanations and the YAML cell magic."""
