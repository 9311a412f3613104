"""Rounds of pure tasks: workers, stopping, checkpoints and Dask."""
