"""Auditing an installed environment, without importing from it or changing it."""
