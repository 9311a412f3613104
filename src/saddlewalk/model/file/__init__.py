"""The model file: versioned JSON that holds numbers and text alone."""
