"""From rows to curves, fits, tables and plots. Nothing here runs an experiment."""
