"""The built-in network: one hidden layer beside a linear part."""
