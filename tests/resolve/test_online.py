"""`check --online`, against an index on loopback."""

import io
import tarfile

import pytest

from pinsync.model.pair import DSL, QUACK, TVM_FFI
from tests.rules.support import pyproject
from tests.support.checkout import commit, pins, places
from tests.support.index import build_wheel

CAPS = [f"{DSL}[cu13]<4.7", f"{QUACK}<0.6.5", f"{TVM_FFI}<0.1.12"]
HELD = {DSL: "4.6.2", QUACK: "0.6.4", TVM_FFI: "0.1.11"}


@pytest.fixture
def online(cli, index):
    index.add("torch", "2.13.0")
    index.add("plugin", "1", [f"{DSL}[cu13]==4.6.2", *CAPS[1:]])

    def run(root, *words):
        return cli("check", root, "--online", "--index-url", index.url, "--format=json", *words)

    return run


def source_archive(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"built-1/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def test_a_stack_that_only_a_dependency_brings(cli, online, tree):
    extra = "[project.optional-dependencies]\nfast = ['plugin']\n"
    root = tree({"pyproject.toml": pyproject("torch", more=extra)})
    assert "--online" in cli("check", root).out
    [stack] = online(root).json["stacks"]
    assert HELD.items() <= stack["packages"].items()
    assert (stack["certainty"], stack["cuda"], stack["section"]) == (
        "resolved",
        "cu13",
        "extra:fast",
    )


@pytest.mark.parametrize(
    "files",
    [
        {"PKG-INFO": "Metadata-Version: 2.4\nRequires-Dist: plugin\n"},
        {
            "PKG-INFO": "Metadata-Version: 1.1\n",
            "built.egg-info/requires.txt": "[other]\nabsent\n[:os_name != 'x']\nplugin\n",
        },
    ],
)
def test_a_source_archive_is_read_and_not_built(online, index, tree, files):
    index.add_file("built", "built-1.tar.gz", source_archive(files | {"setup.py": "1 / 0"}))
    [stack] = online(tree({"requirements.txt": "built"})).json["stacks"]
    assert (stack["packages"], stack["certainty"]) == (HELD, "resolved")


@pytest.mark.parametrize("line", ["built", "absent", "built @ git+https://example.org/built"])
def test_what_cannot_be_read_leaves_a_forecast(online, index, tree, line):
    index.add_file("built", "built-1.tar.gz", source_archive({"PKG-INFO": "Metadata-Version: 1.1"}))
    [stack] = online(tree({"requirements.txt": pins("4.6.2", "0.6.4") + line})).json["stacks"]
    assert (stack["certainty"], stack["unseen"]) == ("forecast", line.split()[:1])
    assert not stack["proven"]


def test_a_dependency_that_forbids_the_pins(online, tree):
    run = online(tree({"requirements.txt": pins("4.8.0", "0.6.5") + "plugin"}))
    assert (run.code, places(run)) == (1, ["forbidden-pair error requirements.txt:1"])
    assert "plugin 1 needs" in run.json["findings"][0]["message"]


def test_a_clash_among_other_packages_is_said_and_is_no_error(online, index, tree):
    index.add("a", "1", ["torch<2"])
    run = online(tree({"requirements.txt": pins("4.6.2", "0.6.4") + "a\ntorch\n"}))
    assert (run.code, run.json["stacks"][0]["certainty"]) == (0, "forecast")
    assert "a 1 needs torch <2" in run.json["unjudged"][0]


def test_advice_keeps_to_what_an_unknown_dependency_allows(online, index, tree):
    index.add("old", "1", [f"{DSL}[cu13]==4.6.0", f"{QUACK}>=0.6.1"])
    [finding] = online(tree({"requirements.txt": "old"})).json["findings"]
    assert (finding["rule"], f"{QUACK}==0.6.1" in finding["remedy"]) == ("known-bad", True)
    assert "old 1 needs" in finding["notes"][0]
    assert online(tree({}), "--fix").code == 0


def test_an_index_that_is_down_is_no_pass(online, index, tree):
    index.fail(DSL, 401)
    assert online(tree({"requirements.txt": "plugin"})).code == 2


def test_the_base_is_resolved_in_the_same_way(online, index, tree):
    index.add("plugin", "2", [f"{DSL}==4.7.0", QUACK])
    root = tree({"requirements.txt": "plugin==1\n"})
    commit(root)
    tree({"requirements.txt": "# a comment\nplugin==1\n"})
    assert online(root, "--base=HEAD").json["findings"] == []
    tree({"requirements.txt": "plugin==2\n"})
    messages = [each["message"] for each in online(root, "--base=HEAD").json["findings"]]
    assert any(f"{DSL} moved from 4.6.2 to 4.7.0" in each for each in messages), messages


def test_the_base_keeps_its_own_cutoff(online, index, tree):
    index.add("plugin", "2", [f"{DSL}==4.7.0", QUACK], uploaded="2026-06-01T00:00:00Z")
    for file in (file for files in index.projects.values() for file in files):
        file.setdefault("upload-time", "2020-01-01T00:00:00Z")
    root = tree(
        {"pyproject.toml": pyproject("plugin", more="[tool.uv]\nexclude-newer = '2026-01-01'")}
    )
    commit(root)
    tree({"pyproject.toml": pyproject("plugin")})
    messages = [each["message"] for each in online(root, "--base=HEAD").json["findings"]]
    assert any(f"{DSL} moved from 4.6.2 to 4.7.0" in each for each in messages), messages


def test_a_warm_run_asks_nothing_but_sees_a_new_local_wheel(online, index, tree, tmp_path):
    root, wheels = tree({"requirements.txt": "plugin"}), tmp_path / "wheels"
    wheels.mkdir()
    first = online(root, "--find-links", wheels)
    index.requests.clear()
    assert (online(root, "--find-links", wheels), index.requests) == (first, [])
    build_wheel(wheels, "plugin", "2", [f"{DSL}==4.7.0"])
    assert online(root, "--find-links", wheels).json["stacks"][0]["packages"][DSL] == "4.7.0"


@pytest.mark.parametrize(("capped", "expected"), [(4, "0.1.12"), (5, "0.1.11")])
def test_as_in_uv_an_earlier_package_gives_way_after_five_tries(
    online, index, tree, capped, expected
):
    index.add("later", "0", [DSL])
    for version in range(1, capped + 1):
        index.add("later", str(version), [DSL, f"{TVM_FFI}<0.1.12"])
    [stack] = online(tree({"requirements.txt": f"{TVM_FFI}\nlater\n"})).json["stacks"]
    assert stack["packages"][TVM_FFI] == expected


def test_as_in_uv_the_other_decisions_stay_when_a_package_gives_way(online, index, tree):
    for version in range(1, 7):
        index.add("later", str(version), [f"{TVM_FFI}<0.1.12"])
    index.add("later", "7", [f"{TVM_FFI}<0.1.12", f"{DSL}<4.7"])
    [stack] = online(tree({"requirements.txt": f"{DSL}\n{TVM_FFI}\nlater\n"})).json["stacks"]
    assert (stack["packages"][DSL], stack["packages"][TVM_FFI]) == ("4.8.0", "0.1.11")


def test_an_extra_that_is_asked_for_late_has_its_say_in_uv_s_order(online, index, tree):
    """uv keeps the newest tvm-ffi and takes the older `fast`; pip's order would keep `fast`."""
    index.add("early", "1", ["fast; extra == 'more'"])
    index.add("middle", "1", ["late"])
    index.add("late", "1", ["early[more]"])
    index.add("fast", "1", [f"{DSL}==4.7.0"])
    index.add("fast", "2", [f"{DSL}==4.8.0", f"{TVM_FFI}<0.1.12"])
    [stack] = online(tree({"requirements.txt": f"{TVM_FFI}\nearly\nmiddle\n"})).json["stacks"]
    assert (stack["packages"][DSL], stack["packages"][TVM_FFI]) == ("4.7.0", "0.1.12")


def test_a_pre_release_that_only_a_later_package_admits(online, index, tree):
    index.add(TVM_FFI, "0.1.13rc1")
    index.add("later", "1")
    index.add("later", "2", [f"{TVM_FFI}==0.1.13rc1"])
    [stack] = online(tree({"requirements.txt": f"later\n{DSL}\n{TVM_FFI}\n"})).json["stacks"]
    assert stack["packages"][TVM_FFI] == "0.1.13rc1"
