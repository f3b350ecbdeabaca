"""Pure functions from declarations and evidence to findings."""
