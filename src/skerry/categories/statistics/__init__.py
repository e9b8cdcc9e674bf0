"""Agreement, its intervals, and cross-validation."""
