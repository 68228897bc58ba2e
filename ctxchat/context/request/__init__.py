"""Builds the request from a view."""
