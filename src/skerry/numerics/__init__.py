"""Small numerical methods in NumPy and SciPy, which know nothing of the engine."""
