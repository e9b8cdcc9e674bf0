"""BLIF: `statements` scans it, `models` parses it, `hierarchy` expands it."""
