"""A user's own equations, with derivatives from JAX."""
