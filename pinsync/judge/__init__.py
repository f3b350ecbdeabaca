"""The one judgment of a stack, and the one choice among stacks.

A record proves a stack on a target only if it gets through all of these, in this order:

1. It is filed under the stack's core (`evidence.lookup.Evidence.about`).
2. If it is of the repository's probe, it was made as a wanted product (`products.py`), and only
   the cases that are not stale are left of it (`freshness.py`, `evidence.staleness`).
3. Its target is one of the repository's, and it has the stack's compilers (`RecordMatcher.proof`).
4. Its flavour, machine and versions are the stack's (`RecordMatcher._differences`), save for the
   members that the built-in proof can do without (`RecordMatcher._objections`).
5. It has no gap, and some kernel passed (`evidence.lookup.proof_level`).
6. None of its failures counts against the stack (`RecordMatcher.failure`).

`assess.py` puts these together with the known faults and the missing names.
"""
