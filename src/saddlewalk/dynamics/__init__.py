"""Networks as arrays: their structures and the compiled kernel."""
