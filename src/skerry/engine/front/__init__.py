"""The archive of solutions that no other beats, for several objectives."""
