"""For the author of a lab: its proof, and the mutants that test its checks."""
