"""Speed and memory measurements. `make benchmark` runs them all; docs/benchmark.md records the results."""
