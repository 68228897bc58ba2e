"""Turns text and figures into lines. Nothing here knows of widgets or colours."""
