"""The file's format, and the joining of recordings."""

import codecs
import copy
import json
from pathlib import Path

import pytest
from packaging.version import Version

from pinsync.calls import file
from pinsync.calls.needs import needs
from pinsync.calls.recording import Recording, from_notes, join, named
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.model.probes import CALLS_FILE

# Written by the first release that had `record`. It must stay readable, so never change it.
SAMPLE = (Path(__file__).parent / "format-1.json").read_bytes()


def note(pages=1000, splits=1, kernel="Forward"):
    cache = {"tensor": "bfloat16", "device": "cuda", "shape": [pages, 16, 8], "stride": [128, 8, 1]}
    arguments = {"k": cache | {"paged": True}, "splits": splits}
    return {"function": "own:attend", "folder": ".", "kernels": [kernel], "arguments": arguments}


def changed(**keys):
    document = json.loads(SAMPLE)
    document["calls"][0] |= keys
    return json.dumps(document).encode()


def with_argument(value):
    return changed(arguments={"x": value})


def test_format_1_reads_and_writes_as_it_was_stored():
    recording = file.load(SAMPLE)
    assert file.dump(join(recording, recording)) == SAMPLE
    for call in recording.calls:
        assert named({key: call[key] for key in call if key != "name"})["name"] == call["name"]


def test_a_file_from_another_editor_reads_the_same():
    assert file.load(codecs.BOM_UTF8 + SAMPLE.replace(b"\n", b"\r\n")) == file.load(SAMPLE)


def test_the_order_of_compiles_does_not_show():
    notes = [note(splits=splits) for splits in (1, 2, 3)]
    assert from_notes(notes) == from_notes([*reversed(notes), *copy.deepcopy(notes)])


def test_a_cache_of_another_size_is_the_same_call():
    [call] = join(from_notes([note(1000)]), from_notes([note(999, kernel="Combine")])).calls
    assert call["arguments"]["k"]["shape"][0] == 1000
    assert call["kernels"] == ["Combine", "Forward"]


def test_an_empty_recording_is_valid():
    assert file.load(file.dump(Recording())) == Recording()


TENSOR = {"tensor": "int32", "device": "cuda", "shape": [2], "stride": [1]}
DAMAGE = {
    "not JSON": SAMPLE[:200],
    "it is not JSON": b"[" * 100_000,
    "is not JSON.": b"\x80\x04\x95 a pickle",
    "`format` is missing": b"[]",
    "upgrade pinsync": b'{"format": 2, "anything": 1}',
    "`calls` is not a list": b'{"format": 1}',
    "`function` is not valid": changed(function="__import__('os')"),
    "`wheel` is not valid": changed(wheel="x @ file:///x.whl"),
    "`folder` is not valid": changed(folder="../outside"),
    "`pair` is not valid": changed(pair="4.x,0"),
    "`colour` is not a known key": changed(colour=1),
    "2 calls are named": changed(name=json.loads(SAMPLE)["calls"][1]["name"]),
    "unknown keys pickle": with_argument({"pickle": "gASV"}),
    "`shape` is not valid": with_argument(TENSOR | {"shape": [-1]}),
    "differ in length": with_argument(TENSOR | {"stride": []}),
    "do not fill": with_argument(TENSOR | {"values": [1]}),
    "nested too deeply": with_argument(json.loads('{"list": [' * 99 + "]}" * 99)),
    "at most 16 MiB": b" " * (file.SIZE_LIMIT + 1),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_or_newer_file_is_refused_and_left(cli, tree, message):
    root = tree({CALLS_FILE: DAMAGE[message]})
    done = cli("record", "--root", root, "--replace", "--", "touch", root / "ran")
    assert done.code == 2
    assert message in done.err
    assert CALLS_FILE in done.err
    assert (root / CALLS_FILE).read_bytes() == DAMAGE[message]
    assert not (root / "ran").exists()


def test_a_link_out_of_the_repository_is_refused(tmp_path, tree):
    root = tree({})
    (root / "constraints").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads out"):
        file.read(root)


def test_code_in_the_tree_is_preferred_to_its_wheel(tree):
    root = tree({CALLS_FILE: SAMPLE})
    found = needs(root, CALLS_FILE)
    assert found.wheels["vllm"] == Version("0.26.0")
    assert (found.python_path, found.stack) == (("kernels",), Pins.parse("4.6.0,0.6.1"))
    found = needs(tree({"python/vllm/__init__.py": ""}), CALLS_FILE)
    assert "vllm" not in found.wheels
    assert found.python_path == ("kernels", "python")


def test_check_says_in_one_line_that_the_file_is_damaged(cli, tree):
    root = tree({"requirements.txt": "nvidia-cutlass-dsl==4.6.2\n", CALLS_FILE: '{"format": 1, "c'})
    done = cli("check", root)
    [line] = done.err.splitlines()
    assert (done.code, done.out) == (2, "")
    assert f"{CALLS_FILE}:1: this recording is damaged" in line
