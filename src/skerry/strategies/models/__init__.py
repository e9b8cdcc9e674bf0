"""Searches that fit models to the evaluations so far, for objectives that are costly."""
