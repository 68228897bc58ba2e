"""Arguments and wiring, one module a subcommand."""
