"""The commands for instructors, under `schedlab teach`."""
