"""Turns PDF, Word and Excel files, and web pages, into text."""
