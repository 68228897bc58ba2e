"""What goes with a message besides its words."""
