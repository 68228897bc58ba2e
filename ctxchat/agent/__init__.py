"""The turn loop: carries out plans, calls the model and the tools, recovers."""
