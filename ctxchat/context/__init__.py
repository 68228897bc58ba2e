"""Projects the log into a request and plans cuts. No I/O."""
