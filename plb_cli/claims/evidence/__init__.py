"""The machinery of evidence: what a claim is, and exact, interval and search methods. It makes no claim itself."""
