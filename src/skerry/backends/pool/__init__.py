"""Python objectives and programs on workers."""
