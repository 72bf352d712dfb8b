"""A Gradescope autograder: `packing` builds its zip, and `marking` runs in its container."""
