import pytest

from pinsync.edits.pin import apply
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.repository.manifests.model import Slot
from pinsync.repository.project import open_project
from tests.support.checkout import contents, pins


@pytest.mark.parametrize(("text", "words"), [("? ?", "would not parse"), ("7", "would not give")])
def test_a_faulty_edit_is_never_written(tree, monkeypatch, text, words):
    root = tree({"requirements.txt": "-r gpu.txt", "gpu.txt": pins("4.6.0", "0.6.1")})
    before = contents(root)
    monkeypatch.setattr(Slot, "text", lambda *_: text)

    with pytest.raises(InputError, match=f"gpu.txt:1: the edit {words}"):
        apply(open_project(root), Pins.parse("4.6.2,0.6.4"))

    assert contents(root) == before
