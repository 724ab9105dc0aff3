"""The classifier-guided genetic algorithm."""
