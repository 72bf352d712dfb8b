"""Each student's standing, worked out from stored facts."""
