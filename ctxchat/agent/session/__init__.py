"""An open session, and what is done with saved ones."""
