"""The deterministic hard instance: its function, its scaling, its resisting oracle and its compiled forms."""
