"""What the optimiser asks of a problem: values, curvature, a feasible region and costs."""
