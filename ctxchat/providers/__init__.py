"""Everything that knows about litellm and model servers."""
