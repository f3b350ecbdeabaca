from pinsync.evidence import checkout, code_digests
from pinsync.evidence.checkout import Checkout

SOURCE = b"""
class Gemm:
    async def kernel(self, *tiles, n=0x10, **options):
        match [t for t in tiles if t is not None]:
            case [first, *_]:
                return f"{first!r:>{n}} \\N{SNOWMAN}" f"{options=}", lambda: 1.5j, b"a", ...
"""


def test_digests_are_the_same_under_every_python_and_release():
    """Stored evidence holds them, so they may change only with its format."""
    outline = code_digests.outline_of(SOURCE)
    assert (outline.module, outline.functions["Gemm.kernel"]) == ("134f7f4bcea3", "99df77bef153")
    assert code_digests.outline_of(b"\xef\xbb\xbf" + SOURCE.replace(b"\n", b"\r\n")) == outline


def test_a_changed_file_is_parsed_once_and_an_unchanged_one_never(tree, tmp_path, monkeypatch):
    root, name = tree({"k.py": SOURCE}), "function:k.py:Gemm.kernel"
    inputs = {name: Checkout(root).state(name)}
    parsed, parse = [], code_digests.outline_of
    monkeypatch.setattr(code_digests, "outline_of", lambda text: parsed.append(text) or parse(text))
    for source in (SOURCE, SOURCE + b"# new", SOURCE + b"# new"):
        tree({"k.py": source})
        checkout._outline.cache_clear()
        assert Checkout(root, cache=tmp_path / "cache").holds(inputs)
    assert parsed == [SOURCE + b"# new"]
