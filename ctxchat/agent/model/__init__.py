"""A connected model, and calls to it."""
