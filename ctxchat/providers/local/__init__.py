"""The models that run inside the worker."""
