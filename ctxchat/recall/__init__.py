"""Finds what is out of view: passages, their index and vectors, and the choice among them."""
