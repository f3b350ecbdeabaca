"""Judging a change: today's pins, code and settings against those of a git revision."""
