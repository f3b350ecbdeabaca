"""What a launch is worth when the other stack is absent or at fault. test_gpu.py has real ones."""

from types import SimpleNamespace

import pytest
import torch

from pinsync.calls import file
from pinsync.calls.recording import from_notes
from pinsync.model.pins import Pins
from pinsync.model.probes import CALLS_FILE
from pinsync.verify.recorded_calls import reference_for
from pinsync_kernels.calls import two_stacks
from pinsync_kernels.calls.second_process import NoAnswer
from pinsync_kernels.harness.blame import Inconclusive, WrongNumbers

JOB = {"timeout": 60, "reference": {"name": "4.6.2 + 0.6.4", "environment": "other"}}
RIGHT = [{"result": torch.full((4,), 2.0)}]
FAULT = RuntimeError("CUDA error: an illegal memory access was encountered")


class Doubling:
    is_shrunk = True

    def __init__(self, fault):
        self.tensors, self._fault = {"x": torch.ones(4)}, fault

    def __call__(self):
        if self._fault:
            raise self._fault
        return self.tensors["x"] * 2


@pytest.fixture
def compare(monkeypatch, tmp_path):
    def run(job=JOB, outputs=RIGHT, shrinking=True, fault=None):
        def second_process(question, *_):
            def answer(_deadline):
                given = outputs if question == "outputs" else shrinking
                if isinstance(given, str):
                    raise NoAnswer(given)
                return given

            return SimpleNamespace(answer=answer)

        monkeypatch.setattr(two_stacks, "SecondProcess", second_process)
        monkeypatch.setattr(two_stacks.tempfile, "tempdir", str(tmp_path))
        return two_stacks.TwoStacks({}, job, Doubling(fault)).compare()

    return run


def test_the_reference_is_named_in_a_pass_and_in_a_failure(compare):
    assert compare().reference == "4.6.2 + 0.6.4"
    with pytest.raises(WrongNumbers, match=r"against 4\.6\.2 \+ 0\.6\.4"):
        compare(outputs=[{"result": torch.full((4,), 3.0)}])


@pytest.mark.parametrize(
    ("circumstances", "why"),
    [
        ({"job": {"timeout": 60}}, "no other stack"),
        ({"outputs": "no result in time"}, "gave nothing to compare with: no result in time"),
        ({"shrinking": False}, "at the recorded size, the kernel differs"),
    ],
)
def test_a_launch_that_was_not_compared_says_why(compare, circumstances, why):
    found = compare(**circumstances)
    assert found.reference is None
    assert why in found.why_not


def test_a_fault_counts_only_if_the_other_stack_takes_the_same_inputs(compare):
    with pytest.raises(RuntimeError, match="illegal memory access"):
        compare(fault=FAULT)
    with pytest.raises(Inconclusive, match="made-up inputs"):
        compare(fault=FAULT, outputs="it faulted too")


@pytest.mark.parametrize(
    ("candidate", "current", "reference"),
    [
        ("4.8.0,0.6.5", "4.6.2,0.6.4", "4.6.2,0.6.4"),
        ("4.6.2,0.6.4", "4.6.2,0.6.4", "4.6.0,0.6.1"),
        ("4.6.0,0.6.1", "4.6.0,0.6.1", None),
    ],
)
def test_no_stack_is_its_own_reference(tree, candidate, current, reference):
    note = {"function": "a:f", "folder": ".", "pair": "4.6.0,0.6.1", "kernels": [], "arguments": {}}
    root = tree({CALLS_FILE: file.dump(from_notes([note]))})
    resolver = SimpleNamespace(candidate=lambda pair, cuda: pair.argument)
    tried = SimpleNamespace(pins=Pins.parse(candidate), cuda="cu13")
    assert reference_for(resolver, root, tried, CALLS_FILE, Pins.parse(current)) == reference


@pytest.mark.parametrize(
    ("candidate", "reference"), [("3.9.0", "triton==3.7.1"), ("3.7.1", "triton==3.6.0")]
)
def test_another_triton_is_compared_with_the_current_or_the_recorded_one(
    tree, candidate, reference
):
    note = {"function": "a:f", "folder": ".", "kernels": [], "arguments": {}}
    note["compilers"] = {"triton": "3.6.0"}
    root = tree({CALLS_FILE: file.dump(from_notes([note]))})
    resolver = SimpleNamespace(
        candidate=lambda pins, cuda: pins.argument,
        completed=lambda pins: Pins.parse("triton==3.7.1"),
    )
    tried = SimpleNamespace(pins=Pins.parse(f"triton=={candidate}"), cuda="cu13")
    assert reference_for(resolver, root, tried, CALLS_FILE, tried.pins) == reference
