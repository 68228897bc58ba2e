"""The transport: litellm, in a worker process."""
