"""Reads, validates and explains settings, and keeps remembered choices."""
