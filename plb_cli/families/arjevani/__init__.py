"""The hard instances of Arjevani et al.: their chain and oracles, their scaling and their compiled forms."""
