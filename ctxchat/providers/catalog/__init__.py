"""What is known of models, and where they are reached."""
