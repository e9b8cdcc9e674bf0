"""The processes that skerry starts, and the launcher that may have started skerry."""
