"""Results and traces: their columns, reading, migrating and adding to files, and fitting. It builds no instance."""
