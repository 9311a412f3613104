"""Local methods: descent, the way to the feasible set, and the walk to a saddle."""
