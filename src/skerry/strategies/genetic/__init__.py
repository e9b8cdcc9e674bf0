"""The genetic algorithm of the two papers."""
