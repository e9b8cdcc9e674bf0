"""Searches that move one point."""
