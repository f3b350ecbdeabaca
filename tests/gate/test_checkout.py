"""The copy of the base in the cache."""

from pinsync.gate.checkout import checked_out, lend_built_files
from tests.support.checkout import commit, contents, git


def test_a_linked_worktrees_base_has_its_own_commit_of_a_submodule(tree, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "tile.py").write_text("64")
    commit(library)
    commit(tree({"app/__init__.py": "", ".gitignore": "_version.py"}))
    git(tmp_path / "repo", "worktree", "add", root := tmp_path / "linked")
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    base = commit(root)
    (root / "library" / "tile.py").write_text("128")
    commit(root / "library")
    (root / "app" / "_version.py").write_text("built")
    before = contents(root)

    with checked_out(root, base, tmp_path / "cache") as copy:
        lend_built_files(root, copy)
        assert (copy / "library" / "tile.py").read_text() == "64"
        assert (copy / "app" / "_version.py").read_text() == "built"
        (copy / "app" / "__init__.py").write_text("a test wrote this")
        (copy / "output.txt").touch()
        with checked_out(root, base, tmp_path / "cache") as second:
            assert second != copy
    with checked_out(root, base, tmp_path / "cache") as again:
        assert again == copy
        assert (copy / "app" / "__init__.py").read_text() == ""
        assert not (copy / "output.txt").exists()
        assert (copy / "library" / "tile.py").read_text() == "64"
    assert contents(root) == before
