"""The tools that read and change files, and the workspace that confines them."""
