"""Plans the cuts. Each plan is data, which the agent carries out."""
