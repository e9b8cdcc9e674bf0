"""Ratings, groupings, rules and weights, from the files and data frames that users have."""
