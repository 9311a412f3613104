"""SciPy's interface to the search: `minimize`."""
