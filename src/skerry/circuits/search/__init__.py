"""Search for the partition whose slowest block takes the least time."""
