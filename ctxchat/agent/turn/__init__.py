"""One turn: the loop, its replies and its limits."""
