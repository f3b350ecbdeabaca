"""Changing version text in manifests, in all files or in none."""
