"""The network's passes over time, in compiled code."""
