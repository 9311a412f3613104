"""What the data say before any candidate is trained."""
