"""The types that everything else is built from: objective, family, method and run; the oracle and the recorder."""
