"""Measuring an island, and setting its rates by what is measured."""
