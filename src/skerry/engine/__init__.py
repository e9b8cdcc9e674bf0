"""The island engine. docs/architecture.md says how its parts fit together."""
