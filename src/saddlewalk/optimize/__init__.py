"""Descent, saddles and the search over a landscape, for any smooth problem."""
