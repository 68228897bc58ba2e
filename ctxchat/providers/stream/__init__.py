"""Joins a streamed reply."""
