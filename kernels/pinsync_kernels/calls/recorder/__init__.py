"""The part that runs inside the recorded program.

`pinsync record` copies this package, each `recording.py` of the compilers and
harness/import_watcher.py, under another top name, to a folder on the program's path. So their
imports are relative, and of the standard library alone.
"""
