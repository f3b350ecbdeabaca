"""Records of formats 1 and 2 go on counting. The digests here are those that they stored."""

import pytest

from pinsync.evidence.model import CaseResult, Conditions, Record
from pinsync.evidence.staleness import current
from pinsync.model.probes import ProjectProbe

FILES = {"tests/test_a.py": "A = 1\n", "k.py": "K = 1\n", "k.cu": "// k\n", "calls.json": "{}\n"}
TESTS = ProjectProbe(
    "own", pytest=("tests", "-k", "a"), requires=("einops",), sources=("*.cu",), python_path=("s",)
)
FUNCTION = ProjectProbe("own", function="k.py:run", requires_no_deps=("vllm",), targets=("sm_90",))
CALLS = ProjectProbe("own", calls="calls.json")
READ = {"k.py": "58cc7da2c242", "conftest.py": "absent"}


@pytest.mark.parametrize(
    ("probe", "source", "inputs", "edited"),
    [
        (TESTS, "9b300b535360c0ef", {}, "tests/test_a.py"),
        (FUNCTION, "1e3e973813ea1163", {}, "k.py"),
        (TESTS, "b391d593105a5c83", READ, "tests/test_new.py"),
        (FUNCTION, "510cbcd4cbfc3cfb", READ, "k.py"),
        (CALLS, "e80aaaab0d04bf51", READ, "calls.json"),
    ],
)
def test_it_holds_until_a_file_of_it_changes(tree, probe, source, inputs, edited):
    conditions = Conditions(
        (("nvidia-cutlass-dsl", "4.6.2"),), "cu13", "own", "sm_90", "", "", source
    )
    record = Record(conditions, {"own/a": CaseResult("compiled", inputs=inputs)})
    assert current(record, tree(FILES), probe) == record
    assert current(record, tree({edited: "# edited\n"}), probe).gaps == {"own/a"}
