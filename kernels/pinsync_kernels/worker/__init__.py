"""One process per environment and target: it pays for the imports, then forks once per case."""
