"""Carries out the cuts that context/ plans."""
