"""Runs a case, keeps the ledger of what it built and launched, and gives the verdict."""
