"""Runs one case for one target, with or without its GPU, and says who is at fault."""
