"""The stochastic hard instance: its function, its constants, its scaling and its compiled forms."""
