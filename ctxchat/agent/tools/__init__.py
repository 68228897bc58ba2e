"""Runs tool calls, and holds the tools that need the agent itself."""
