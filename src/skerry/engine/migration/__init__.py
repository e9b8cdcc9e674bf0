"""Who leaves an island, where they go, and how they arrive."""
