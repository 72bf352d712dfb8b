"""A student's points: the file that keeps them, and the pages that show them."""
