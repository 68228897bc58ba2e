"""Counts a request as its provider will."""
