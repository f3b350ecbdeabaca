"""Probes and the worker that runs them inside a candidate's environment.

Importing this package loads neither torch nor the DSL: the target must be fixed first.
"""
