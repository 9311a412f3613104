"""Dynamic systems as arrays: the protocol, its two kinds, and the Kalman filter."""
