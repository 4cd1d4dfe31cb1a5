"""One chain that is hard at every budget, and for all methods. It is ours; docs/tapered.md has the proofs."""
