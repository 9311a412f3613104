"""Records, the files that hold them, and simulated systems."""
