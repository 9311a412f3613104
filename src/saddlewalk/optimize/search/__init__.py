"""The global search: one driver, its moves, and the landscape that they map."""
