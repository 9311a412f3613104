"""Training one candidate: its objective, priors, starts, covariance and noise."""
