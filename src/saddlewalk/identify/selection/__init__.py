"""The choice among candidates, and of those that make up the ensemble."""
