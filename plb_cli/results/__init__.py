"""Results and traces on disk: the columns (`schema`), reading (`reader`, `numbers`) and adding (`store`)."""
