"""The stored record of what was compiled and run: its format, merging and look-up."""
