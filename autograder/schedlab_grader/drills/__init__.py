"""Practice from the bank of drills, in a terminal or a notebook. Both share one record."""
