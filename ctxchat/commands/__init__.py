"""Slash commands, and the inbox that feeds them and the agent."""
