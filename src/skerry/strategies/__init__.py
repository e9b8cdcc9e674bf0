"""How one island makes a generation. Each file holds a strategy and its settings."""
