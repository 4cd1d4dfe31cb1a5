"""The papers' statements as checks that run. `table` lists and selects them, and `checking` runs them."""
