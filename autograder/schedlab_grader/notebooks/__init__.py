"""From a lab's source to the notebooks that people open."""
