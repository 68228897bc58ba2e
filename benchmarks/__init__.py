"""Measures ctxchat against its targets. docs/performance.md holds the figures."""
