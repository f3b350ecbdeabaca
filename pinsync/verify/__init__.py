"""Environments, the job plan and executors."""
