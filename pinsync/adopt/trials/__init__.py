"""`pinsync init --try-tests`: choosing tests by rehearsing them."""
