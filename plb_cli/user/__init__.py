"""A user's code: loading it, telling its versions apart, their own functions and optimizers, and `estimate`."""
