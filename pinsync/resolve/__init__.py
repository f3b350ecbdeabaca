"""Index access, wheel metadata and dependency resolution."""
