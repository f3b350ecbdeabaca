import os

from pinsync_kernels.harness.ledger import Ledger
from pinsync_kernels.harness.memory_file import memory_file
from pinsync_kernels.targets import TARGETS


def test_a_python_from_conda_or_uv_can_keep_a_ledger(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    ledger = Ledger(TARGETS["sm_90"])
    ledger.left_out("something")
    assert len(ledger.events()) == 1


def test_a_program_that_a_case_starts_does_not_inherit_it():
    descriptor = memory_file("test")
    assert not os.get_inheritable(descriptor)
    os.close(descriptor)
