"""The search for groups, and the proof that none are better."""
