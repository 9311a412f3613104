"""Faults of sensors: each detector looks at one signal, and `screening` applies them all."""
