"""Judging a change: the pins now against the pins at a git revision."""
