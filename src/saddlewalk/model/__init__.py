"""The fitted model: simulate, filter, linearise, score, save and load."""
