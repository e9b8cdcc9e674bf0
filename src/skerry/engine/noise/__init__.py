"""Noticing noise, choosing among noisy solutions, and measuring the one that is reported."""
