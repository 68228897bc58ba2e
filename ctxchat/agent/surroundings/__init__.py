"""What the user brings along: the folder, its instruction files and skills, and the trust in them."""
