"""The CSV files of results and traces: their columns, reading and adding to them, and which of their rows count."""
