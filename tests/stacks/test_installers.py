"""What real pip and real uv pick is among the stacks that `check` judges.

Set PINSYNC_MANIFESTS for more manifests than the few that CI tries.
"""

import json
import os
import random
import re
import socket
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from tests.support.index import isolate

KNOWLEDGE = Knowledge()
MANIFESTS = int(os.environ.get("PINSYNC_MANIFESTS", "10"))
# How often each package is declared, and how many of its newest releases are drawn from.
ODDS = {
    DSL: (0.6, 13),
    QUACK: (0.6, 10),
    FA4: (0.4, 30),
    TVM_FFI: (0.3, 14),
    "flashinfer-python": (0.15, 45),
    "tilelang": (0.15, 8),
    "nvidia-cudnn-frontend": (0.1, 15),
    "vllm": (0.15, 18),
    "sglang": (0.1, 16),
    "torch": (0.3, 10),
}
CLEAN = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "UV_"))}


def requirement(draw, name):
    low, high = sorted(draw.choices(KNOWLEDGE.versions(name)[-ODDS[name][1] :], k=2))
    forms = ["", f"=={high}", f"=={high}", f">={low}", f">={low}", f"<={high}", f">={low},<={high}"]
    has_extra = name in (DSL, QUACK, FA4) and draw.random() < 0.3
    return name + "[cu13]" * has_extra + draw.choice(forms)


def manifest(seed):
    draw = random.Random(seed)
    names = [name for name in ODDS if draw.random() < ODDS[name][0]] or [QUACK]
    draw.shuffle(names)
    return [requirement(draw, name) for name in names]


def uv_tables(seed):
    """One of uv's ways to set metadata aside."""
    draw = random.Random(-seed)
    dsl, package = requirement(draw, DSL), draw.choice([QUACK, FA4])
    scope = f'package = {{ name = "{package}" }}'
    return draw.choice(
        [
            f'override-dependencies = ["{dsl}"]',
            f'override-dependencies = [{{ {scope}, dependencies = ["{dsl}"] }}]',
            f'exclude-dependencies = ["{draw.choice([TVM_FFI, QUACK])}"]',
            f'exclude-dependencies = [{{ {scope}, dependencies = ["{TVM_FFI}"] }}]',
            f'dependency-metadata = [{{ name = "{package}", requires-dist = ["{dsl}"] }}]',
            f'constraint-dependencies = ["{requirement(draw, TVM_FFI).partition("[")[0]}"]',
        ]
    )


def with_pip(root, index):
    words = ["install", "--isolated", "--dry-run", "--ignore-installed", "--quiet", "--report=-"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", *words, "--index-url", index, "-r", "requirements.txt"],
        cwd=root,
        env=CLEAN | {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        assert "ResolutionImpossible" in done.stderr, done.stderr
        return None
    found = (each["metadata"] for each in json.loads(done.stdout)["install"])
    return {canonicalize_name(each["name"]): each["version"] for each in found}


def with_uv(root, index):
    [file] = root.iterdir()
    words = ["pip", "compile", "--no-cache", "--offline", "--python", sys.executable, file.name]
    done = subprocess.run(
        [find_uv_bin(), *words, "--default-index", index],
        cwd=root,
        env=CLEAN,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        assert "No solution found" in done.stderr, done.stderr
        return None
    return dict(re.findall(r"^([\w-]+)==(\S+)", done.stdout, re.MULTILINE))


def assert_agrees(report, picked):
    rules = {each["rule"] for each in report["findings"] if each["severity"] == "error"}
    assert ("forbidden-pair" in rules) == (picked is None), picked
    if picked and DSL in picked:
        assert any(is_picked(each, picked) for each in report["stacks"]), picked
        sure = (each for each in report["stacks"] if each["certainty"] == "exact" or each["proven"])
        assert all(is_picked(each, picked) for each in sure), picked


def is_picked(stack, picked):
    """torch and Triton are in a stack only where the repository uses them."""
    expected = {
        name: picked[name]
        for name, member in KNOWLEDGE.members.items()
        if name in picked and (name in stack["packages"] or not member.everywhere)
    }
    cuda = "cu13" if f"{DSL}-libs-cu13" in picked else "cu12"
    return (stack["packages"], stack["cuda"]) == (expected, cuda)


def cutoff(seed):
    """A moment in the year before the newest release of the DSL."""
    newest = datetime.fromisoformat(max(KNOWLEDGE.uploads[DSL].values()))
    moment = newest - timedelta(days=random.Random(seed).randrange(365))
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


@pytest.mark.parametrize("seed", range(MANIFESTS))
class TestARandomManifest:
    def test_with_pip_and_uv(self, cli, tree, stub_index, seed):
        root = tree({"requirements.txt": "\n".join(manifest(seed))})
        report = cli("check", root, "--format=json").json
        assert_agrees(report, with_uv(root, stub_index))
        assert_agrees(report, with_pip(root, stub_index))

    def test_with_uv_s_own_tables(self, cli, tree, stub_index, seed):
        lines = manifest(seed)
        project = f"[project]\nname = 'a'\nversion = '1'\ndependencies = {lines}\n"
        root = tree({"pyproject.toml": f"{project}[tool.uv]\n{uv_tables(seed)}\n"})
        assert_agrees(cli("check", root, "--format=json").json, with_uv(root, stub_index))


@pytest.mark.parametrize("seed", range(MANIFESTS // 2))
class TestARandomManifestOnTheIndex:
    def test_with_a_cutoff_offline_and_online(
        self, cli, tree, stub_index, seed, monkeypatch, tmp_path
    ):
        isolate(monkeypatch, tmp_path)
        monkeypatch.delenv("UV_NO_CONFIG")
        # Floors and pins would mostly lie after the cut-off.
        lines = [re.sub(r"[>=]=[^,]*,?", "", each) for each in manifest(seed)]
        project = f"[project]\nname = 'a'\nversion = '1'\ndependencies = {lines}\n"
        root = tree({"pyproject.toml": f"{project}[tool.uv]\nexclude-newer = '{cutoff(seed)}'\n"})
        picked = with_uv(root, stub_index)
        assert_agrees(cli("check", root, "--format=json").json, picked)
        online = cli("check", root, "--online", "--index-url", stub_index, "--format=json")
        assert_agrees(online.json, picked)

    def test_online(self, cli, tree, stub_index, seed, monkeypatch, tmp_path):
        isolate(monkeypatch, tmp_path)
        root = tree({"requirements.txt": "\n".join(manifest(seed))})
        online = cli("check", root, "--online", "--index-url", stub_index, "--format=json")
        assert_agrees(online.json, with_uv(root, stub_index))


@pytest.mark.parametrize(
    ("lines", "day"),
    [
        ([FA4, f"{DSL}[cu13]", QUACK], "2026-08-29"),
        ([DSL, TVM_FFI, "vllm"], "2026-10-21"),
        ([f"{QUACK}<=0.6.0", f"{DSL}[cu13]"], "2026-07-01"),
    ],
)
def test_online_where_the_order_of_conflicts_decides(
    cli, tree, stub_index, monkeypatch, tmp_path, lines, day
):
    isolate(monkeypatch, tmp_path)
    monkeypatch.delenv("UV_NO_CONFIG")
    project = f"[project]\nname = 'a'\nversion = '1'\ndependencies = {lines}\n"
    root = tree({"pyproject.toml": f"{project}[tool.uv]\nexclude-newer = '{day}T12:00:00Z'\n"})
    online = cli("check", root, "--online", "--index-url", stub_index, "--format=json")
    [stack] = online.json["stacks"]
    assert is_picked(stack, with_uv(root, stub_index))


def test_uv_s_requests_do_not_go_through_the_proxy(cli, tree, stub_index, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.delenv("NO_PROXY", raising=False)
        monkeypatch.delenv("no_proxy", raising=False)
        root = tree({"requirements.txt": QUACK})
        run = cli("check", root, "--online", "--index-url", stub_index, "--format=json")
        assert run.json["stacks"][0]["certainty"] == "resolved"
        with pytest.raises(BlockingIOError):
            proxy.accept()
