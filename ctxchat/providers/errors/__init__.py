"""Tells one failure of a call from another, and words it."""
