"""All that a front end touches: the client, its inbox, and the words for what commands report."""
