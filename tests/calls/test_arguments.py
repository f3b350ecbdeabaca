"""From a launcher's arguments to their description, and back to arguments."""

import importlib
import json
import sys

import pytest
import torch

from pinsync.calls.recording import named
from pinsync.calls.schema import require_call
from pinsync_kernels.calls.call import Call
from pinsync_kernels.calls.imports import Gone
from pinsync_kernels.calls.recorder.sources import Indescribable
from pinsync_kernels.calls.recorder.stack import describe_stack
from pinsync_kernels.calls.recorder.values import Describer
from pinsync_kernels.harness.blame import Inconclusive

KERNELS = """
import ast, dataclasses, enum, os, sys, typing

def unused():
    import cutlass

class Mode(enum.Enum):
    FAST = 1

class Tile(typing.NamedTuple):
    rows: int

@dataclasses.dataclass(frozen=True, slots=True)
class Key:
    backend: str = "splitk"

class JitCompiledFunction:
    __module__ = "cutlass.base_dsl"

class Gemm:
    def __init__(self):
        self.stages, self.cache = 3, {(1, 2): JitCompiledFunction()}

    def run(self, x):
        return self.stages, self.cache

@dataclasses.dataclass
class Trace:
    expressions: tuple
    namespace: dict

class Planned:
    def __init__(self, *expressions):
        self.stages = 2
        self.trace = Trace(tuple(("a", ast.parse(e)) for e in expressions), globals())

def wrapped(function):
    return lambda *args, **kwargs: function(*args, **kwargs)

@wrapped
def echo(first, /, *rest, last=5, **more):
    return first, rest, last, more

def attend(k, page_table, cu_seqlens_q=None, seqused_k=None, expert_ids=None):
    return locals()

NOTE = None

def outer(x):
    return inner(x)

def inner(x):
    return build(x.shape[0])

def build(size):
    return NOTE(sys._getframe())
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    module = importlib.import_module("own")
    module.NOTE = lambda frame: describe_stack(frame, tmp_path)
    module.build(1)
    yield module
    for name in ("own", "vllm.platforms"):
        sys.modules.pop(name, None)


def entry(function, **arguments):
    describer = Describer(arguments)
    described = {name: describer.argument(name, value) for name, value in arguments.items()}
    call = {"function": f"own:{function}", "folder": ".", "kernels": [], "arguments": described}
    require_call(named(call))
    return json.loads(json.dumps(call))


def test_settings_come_back_equal(own):
    values = (own.Mode.FAST, own.Tile(64), own.Key(), torch.bfloat16, -float("inf"), own.outer)
    values += ([1, None], {2}, {"splitk": 0.5}, torch.device("cpu"), own.Key)
    assert Call(entry("echo", first=0, rest=values), shrink=False)() == (0, values, 5, {})


def test_a_method_gets_its_object_with_an_empty_cache(own):
    assert Call(entry("Gemm.run", self=own.Gemm(), x=1), shrink=False)() == (3, {})


def test_a_tensor_keeps_its_layout_and_gets_the_same_seeded_values_each_time(own):
    weight = torch.full((8, 64), 7.0).bfloat16()[:, 1:33].t().requires_grad_()
    call = entry("echo", first=weight)
    assert "7.0" not in json.dumps(call)
    one, other = (Call(call, shrink=False)()[0] for _ in range(2))
    assert (one.shape, one.stride(), one.storage_offset()) == (weight.shape, weight.stride(), 1)
    assert one.requires_grad
    assert torch.equal(one, other)
    assert 0.8 < one.float().std() < 1.2


def paged():
    return entry(
        "attend",
        k=torch.zeros(1, 16, 256).as_strided((1, 16, 128), (4096, 256, 1)),
        page_table=torch.full((2, 3), 31337),
        cu_seqlens_q=torch.tensor([0, 5, 9]),
        seqused_k=torch.tensor(40).expand(2),
        expert_ids=torch.tensor([31337]),
    )


def test_lengths_are_kept_and_ids_are_made_up_within_a_shrunk_cache(own):
    call = paged()
    assert "31337" not in json.dumps(call)
    call["arguments"]["k"]["shape"][0] = 900_000
    built = Call(call, shrink=True)
    given = built()
    assert built.is_shrunk
    assert (given["k"].shape, given["k"].stride()) == ((2048, 16, 128), (4096, 256, 1))
    assert given["page_table"].flatten().tolist() == list(range(2047, 2041, -1))
    assert (given["cu_seqlens_q"].tolist(), given["seqused_k"].tolist()) == ([0, 5, 9], [40, 40])
    assert given["expert_ids"].tolist() == [0]


@pytest.mark.parametrize(
    ("lengths", "items"), [([5], 1), ([16] * 1024, 1), ([3, *range(0, 160, 16), 7, 7], 4)]
)
def test_even_lengths_are_stored_as_runs(own, lengths, items):
    call = entry("attend", k=None, page_table=None, seqused_k=torch.tensor(lengths))
    assert len(call["arguments"]["seqused_k"]["values"]) == items
    assert Call(call, shrink=False)()["seqused_k"].tolist() == lengths


def test_lengths_that_were_not_read_are_ones(own):
    call = paged()
    for name in ("cu_seqlens_q", "seqused_k"):
        del call["arguments"][name]["values"]
    given = Call(call, shrink=True)()
    assert (given["cu_seqlens_q"].tolist(), given["seqused_k"].tolist()) == ([0, 1, 2], [1, 1])


@pytest.mark.parametrize("expressions", [(), ("rows + 1",)])
def test_source_that_a_library_has_parsed_is_left_out_of_an_object(own, expressions):
    planned, *_ = Call(entry("echo", first=own.Planned(*expressions)), shrink=False)()
    assert vars(planned) == {"stages": 2, "trace": None}


@pytest.mark.parametrize(("capability", "is_on"), [((8, 6), False), ((10, 0), True)])
def test_dependent_launch_is_asked_for_only_where_the_gpu_has_it(
    own, monkeypatch, capability, is_on
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    call = entry("echo", first=True)
    call["arguments"]["more"] = {"keywords": {"use_pdl": True, "disable_pdl": True}}
    assert Call(call, shrink=False)() == (True, (), 5, {"use_pdl": is_on, "disable_pdl": True})


@pytest.mark.parametrize("name", ["num_kv_splits", "out_seq_lens", "dst_indptr"])
def test_what_may_be_unwritten_memory_is_not_read(name):
    leftovers = torch.tensor([31337], dtype=torch.int32)
    assert "values" not in entry("echo", **{name: leftovers})["arguments"][name]


def test_the_outermost_function_with_tensors_is_chosen(own):
    assert own.outer(torch.ones(2))["function"] == "own:outer"
    assert own.build(2)["function"] == "own:build"


@pytest.mark.parametrize(
    ("value", "reason"),
    [(1 << 46, "an address"), (object(), "a object"), (sys.exit, "a builtin"), (b"x", "a bytes")],
)
def test_other_values_are_refused(value, reason):
    with pytest.raises(Indescribable, match=f"`x` holds {reason}"):
        entry("echo", x=value)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(Indescribable, match="contains itself"):
        entry("echo", x=loop)


@pytest.mark.parametrize(
    ("function", "arguments", "change"),
    [
        ("own:absent", {}, "there is no function own:absent"),
        ("absent.module:f", {}, "there is no module absent"),
        ("own:build", {}, "now needs `size`"),
        ("own:build", {"size": 1, "old": 2}, "no longer takes `old`"),
        ("own:build", {"size": {"object": "own:Key", "fields": {}}}, "now has a field `backend`"),
        ("own:build", {"size": {"enum": "own:Mode", "member": "SLOW"}}, "no member SLOW"),
        ("own:Gemm.run", {"self": {"object": "own:Gemm", "fields": {}}, "x": 1}, "field `stages`"),
        ("own:os.getcwd", {}, "there is no function"),
        ("own:build", {"size": {"named": "own:os.getcwd"}}, "there is no own:os.getcwd"),
        ("packaging.version:parse", {"version": "1"}, "does not import cutlass"),
    ],
)
def test_a_call_that_no_longer_fits_the_code_is_stale(own, function, arguments, change):
    with pytest.raises(Gone, match=change):
        Call({"function": function, "arguments": arguments}, shrink=False)()


def test_a_recording_cannot_name_the_standard_library(own):
    with pytest.raises(Inconclusive, match="standard library"):
        Call({"function": "os:getcwd", "arguments": {}}, shrink=False)
