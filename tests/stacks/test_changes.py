"""Adding the pin that a framework leaves open, and what the gate makes of a changed stack."""

import pytest

from pinsync.model.pair import DSL, QUACK, TVM_FFI
from tests.support.checkout import commit, contents, pins, places

PIN, GOOD = f"{QUACK}==0.6.1", pins("4.8.0", "0.6.5")
INDEXES = '[[tool.uv.index]]\nurl = "b"\n[tool.other]\n[[tool.uv.index]]\nurl = "a"\n'


@pytest.mark.parametrize(
    ("path", "template", "added"),
    [
        ("requirements.txt", "\ufeffvllm==0.26.0  # engine@\r\nnumpy\r\n", f"\r\n{PIN}"),
        ("requirements.txt", "vllm==0.26.0; os_name == 'posix'@", f"\n{PIN}; os_name == 'posix'"),
        ("environment.yml", "dependencies:\n  - pip:\n    - vllm==0.26.0@\n", f"\n    - {PIN}"),
        ("setup.cfg", "[options]\ninstall_requires =\n  vllm==0.26.0@\n", f"\n  {PIN}"),
        (
            "pyproject.toml",
            f'[project]\ndependencies = ["vllm==0.26.0"@, "a"]\n{INDEXES}',
            f', "{PIN}"',
        ),
        (
            "pyproject.toml",
            '[dependency-groups]\r\nx = [\r\n  "vllm==0.26.0",  # engine\r\n@]\r\n',
            f'  "{PIN}",\r\n',
        ),
    ],
)
@pytest.mark.parametrize("words", [("check", "--fix"), ("pin", "4.6.0,0.6.1")])
def test_the_missing_pin_is_added_beside_what_brings_it(cli, tree, words, path, template, added):
    root = tree({path: template.replace("@", "")})
    assert cli(*words, root).code == 0
    assert contents(root) == {path: template.replace("@", added).encode()}
    assert cli("check", root).code == 0


def test_both_members_are_added_where_both_are_open(cli, tree):
    root = tree({"requirements.txt": "flash-attn-4[cu13]==4.0.0b43\n"})
    assert cli("pin", "4.8.0,0.6.5", root).code == 0
    added = (root / "requirements.txt").read_text().split()[1:]
    assert sorted(added) == [f"{DSL}==4.8.0", f"{QUACK}==0.6.5"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": f"vllm==0.26.0 --hash=sha256:{'0' * 64}"},
        {"setup.py": "setup(install_requires=['vllm==0.26.0'])"},
        {"pyproject.toml": '[tool.poetry.dependencies]\nvllm = "0.26.0"'},
    ],
)
def test_a_pin_that_cannot_be_added_is_left_to_the_user(cli, tree, files):
    root = tree(files)
    before, run = contents(root), cli("pin", "4.6.0,0.6.1", root)
    assert (run.code, contents(root)) == (1, before)
    assert f"add {PIN} by hand" in run.out


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (GOOD, f"{DSL}[cu13]==4.8.0\n{QUACK} @ git+https://git.example/q@1", "error"),
        (GOOD, f"{GOOD}{TVM_FFI}==0.1.12", "error"),
        (pins("4.8.1", "0.6.5"), pins("4.8.1", "0.6.5").replace("[cu13]", ""), "error"),
        (
            f"{GOOD}{TVM_FFI}==0.1.11\ntilelang==0.1.11",
            f"{GOOD}{TVM_FFI}==0.1.11\ntilelang==0.1.13",
            "warning",
        ),
        # There is shipped evidence for this TileLang.
        (
            f"{GOOD}{TVM_FFI}==0.1.11\ntilelang==0.1.11",
            f"{GOOD}{TVM_FFI}==0.1.11\ntilelang==0.1.12",
            None,
        ),
        (GOOD, "numpy", "warning"),
        (pins("4.6.0", "0.6.3"), pins("9", "9"), "warning"),
        (GOOD, f"{GOOD}{TVM_FFI}==0.1.11", None),
    ],
)
def test_any_change_of_the_stack_is_a_bump(cli, tree, before, after, expected):
    commit(tree({"requirements.txt": before}))
    run = cli("check", tree({"requirements.txt": after}), "--base=HEAD", "--format=json")
    bumps = {each.split()[1] for each in places(run) if each.startswith("unproven-bump")}
    assert bumps == ({expected} if expected else set())


@pytest.mark.parametrize("framework", ["vllm", "vllm>=0.26"])
def test_pin_holds_the_pair_beside_a_framework_that_may_move(cli, tree, framework):
    root = tree({"requirements.txt": f"{framework}\n"})
    assert cli("pin", "4.6.2,0.6.4", root).code == 0
    [stack] = cli("check", root, "--format=json").json["stacks"]
    assert (stack["packages"][DSL], stack["packages"][QUACK]) == ("4.6.2", "0.6.4")


@pytest.mark.parametrize(
    "files",
    [
        {
            "requirements.txt": "-c constraints.txt\nvllm==0.26.0\n",
            "constraints.txt": f"{QUACK}>=0.6\n",
        },
        {"pyproject.toml": '[dependency-groups]\na=["vllm==0.26.0"]\nb=["vllm==0.26.0"]'},
    ],
)
def test_fix_reaches_constraints_and_every_extra(cli, tree, files):
    root = tree(files)
    assert [cli("check", root, *flag).code for flag in ([], ["--fix"], [])] == [1, 0, 0]


@pytest.mark.parametrize("start", ["-r requirements.txt\n", pins("4.6.2", "0.6.4")])
def test_pin_heeds_a_framework_in_another_file(cli, tree, start):
    root = tree(
        {
            "requirements.txt": pins("4.6.2", "0.6.4"),
            "requirements-serve.txt": f"{start}vllm==0.29.0\n",
        }
    )
    before = contents(root)
    assert cli("pin", "4.8.0,0.6.5", root).code == 1
    assert contents(root) == before


def install(*steps):
    return {"Dockerfile": "FROM x\n" + "".join(f"RUN pip install {each}\n" for each in steps)}


IGNORED = "vllm==0.26.0  # pinsync: ignore[known-bad] a reason\n"


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        (install(f"{TVM_FFI}==0.1.9"), install(f"{TVM_FFI}==0.1.13"), 0),
        (
            {"requirements.txt": IGNORED},
            {"requirements.txt": f"{IGNORED}flash-attn-4==4.0.0b18"},
            1,
        ),
        (
            {"requirements.txt": f"{GOOD}flash-attn-4==4.0.0b43"},
            {"requirements.txt": f"{GOOD}flash-attn-4 @ git+https://example.org/fa.git"},
            1,
        ),
    ],
)
def test_only_the_way_to_a_sound_stack_needs_no_proof(cli, tree, before, after, code):
    root = tree({"requirements.txt": pins("4.6.2", "0.6.4"), **before})
    commit(root)
    run = cli("check", tree(after), "--base=HEAD", "--format=json")
    assert run.code == code
    assert "unproven-bump" in {each["rule"] for each in run.json["findings"]}


def test_what_an_unknown_release_brings_is_not_called_gone(cli, tree):
    commit(tree({"requirements.txt": "vllm==0.35.0"}))
    run = cli("check", tree({"requirements.txt": "vllm==99"}), "--base=HEAD")
    assert (run.code, "to nothing" in run.out) == (1, False)


@pytest.mark.parametrize("words", [("check", "--fix"), ("pin", "4.6.0,0.6.1")])
@pytest.mark.parametrize("first", ["vllm==0.26.0\n", pins("4.6.0", "0.6.1")])
def test_the_pin_is_added_in_every_manifest_that_gets_the_bad_stack(cli, tree, words, first):
    others = dict.fromkeys(["b/requirements.txt", "c/requirements.txt"], "vllm==0.26.0\n")
    root = tree({"a/requirements.txt": first, "d/requirements.txt": "vllm==0.35.0\n", **others})
    assert (cli(*words, root).code, cli("check", root).code) == (0, 0)
    after = contents(root)
    assert {after[path] for path in others} == {f"vllm==0.26.0\n{PIN}\n".encode()}
    assert after["d/requirements.txt"] == b"vllm==0.35.0\n"


@pytest.mark.parametrize("first", [GOOD, f"{DSL}[cu13]==4.8.0\n"])
def test_no_pin_is_added_that_would_differ_from_the_roots(cli, tree, first):
    root = tree({"requirements.txt": first, "b/requirements.txt": "vllm==0.26.0\n"})
    before = contents(root)
    assert (cli("check", root, "--fix").code, contents(root)) == (1, before)


@pytest.mark.parametrize(
    ("path", "added", "remedy"),
    [
        ("serve/requirements.txt", "flash-attn-4==4.0.0b40", "pinsync verify serve --evidence"),
        ("requirements-serve.txt", "flash-attn-4==4.0.0b40", "pinsync doctor --verify"),
        ("serve/requirements.txt", "numpy", None),
        ("examples/requirements.txt", "flash-attn-4==4.0.0b40", None),
    ],
)
def test_a_subprojects_new_stack_is_a_warning(cli, tree, path, added, remedy):
    commit(tree({"requirements.txt": f"{GOOD}flash-attn-4==4.0.0b43", path: "vllm==0.35.0"}))
    run = cli("check", tree({path: f"vllm==0.35.0\n{added}"}), "--base=HEAD", "--format=json")
    said = [f for f in run.json["findings"] if f"stack of {path} is new" in f["message"]]
    assert [(f["severity"], remedy in f["remedy"]) for f in said] == [("warning", True)][
        : bool(remedy)
    ]
