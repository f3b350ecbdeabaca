"""Notes what a case depends on, as it runs."""

from pinsync_kernels.inputs.tracker import READ, read_journal

__all__ = ["READ", "read_journal"]
