"""`plb refute`: hold a claimed bound against proved floors, and against runs of its method."""
