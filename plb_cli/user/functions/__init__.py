"""A user's own function: its family, the objective that calls it, and models from PyTorch and JAX."""
