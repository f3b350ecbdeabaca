import subprocess
import sys

import pytest

from pinsync.edits.pin import write_pins
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.repository.project import open_project
from tests.support.checkout import contents, evidence, pins, places
from tests.support.index import build_wheel

OLD, NEW = pins("4.6.0", "0.6.1"), pins("4.6.2", "0.6.4")
CONSTRAINTS = "constraints/pins.txt"


def test_every_copy_moves_and_a_second_run_changes_nothing(cli, tree):
    def files(dsl, quack):
        return {
            "requirements.txt": pins(dsl, quack) + f"nvidia-cutlass-dsl-libs-cu13=={dsl}\n",
            "part/setup.py": f"setup(install_requires=['quack_kernels == {quack}'])\n",
            "Dockerfile": f"ARG DSL={dsl}\nRUN pip install nvidia-cutlass-dsl==${{DSL}}\n",
        }

    root = tree(files("4.6.0", "0.6.1"))

    first, second = (cli("pin", "4.6.2,0.6.4", root, "--format=json") for _ in range(2))

    assert contents(root) == {p: text.encode() for p, text in files("4.6.2", "0.6.4").items()}
    assert (first.code, second.code) == (0, 0)
    assert first.json["files"] == ["Dockerfile", "part/setup.py", "requirements.txt"]
    assert second.json["files"] == second.json["edits"] == []


def test_vllm_changes_by_two_lines_and_keeps_its_comment(cli, corpus):
    root = corpus("vllm-0.27.1")
    expected = contents(root)
    expected["requirements/cuda.txt"] = (
        expected["requirements/cuda.txt"]
        .replace(b"[cu13]==4.6.0", b"[cu13]==4.6.2")
        .replace(b"quack-kernels==0.6.1  #", b"quack-kernels==0.6.4  #")
    )

    assert cli("pin", "4.6.2,0.6.4", root).code == 0
    assert contents(root) == expected


@pytest.mark.parametrize("text", [OLD, "nvidia-cutlass-dsl==4.6.2\n", "quack-kernels\n"])
@pytest.mark.parametrize(
    ("pair", "rule"), [("4.6.0,0.6.3", "known-bad"), ("4.6.0,0.6.4", "forbidden-pair")]
)
def test_a_bad_pair_is_refused_unless_forced(cli, tree, text, pair, rule):
    root = tree({"requirements.txt": text})

    refused = cli("pin", pair, root)

    assert refused.code == 1
    assert f"error[{rule}]" in refused.out
    assert contents(root) == {"requirements.txt": text.encode()}
    assert cli("pin", pair, root, "--force").code == 0
    assert contents(root) != {"requirements.txt": text.encode()}


def test_a_pair_that_another_dependency_forbids_is_refused(cli, tree):
    root = tree({"requirements.txt": NEW + "flash-attn-4==4.0.0b43\n"})

    assert "flash-attn-4 4.0.0b43 needs" in cli("pin", "4.6.0,0.6.1", root).out


def test_a_pair_that_failed_here_is_refused(tree):
    failure = evidence("9.0,1.0", "failed")
    root = tree({"requirements.txt": OLD, "constraints/evidence.json": failure})

    with pytest.raises(InputError, match="failed canary/a"):
        write_pins(open_project(root), Pins.parse("9.0,1.0"))


def test_a_pin_with_hashes_stops_all_the_others(cli, tree):
    hashed = f"quack-kernels==0.6.1 --hash=sha256:{'0' * 64}\n"
    root = tree({"requirements.txt": OLD, "part/requirements.txt": hashed})
    before = contents(root)

    run = cli("pin", "4.6.2,0.6.4", root, "--format=json")

    assert (run.code, places(run)) == (1, ["drift error part/requirements.txt:1"])
    assert contents(root) == before


def test_a_lock_is_left_with_the_command_that_regenerates_it(cli, tree):
    lock = '[[package]]\nname = "quack-kernels"\nversion = "0.6.1"\n'
    project = f"[project]\nname = 'a'\ndependencies = {OLD.split()}\n"
    root = tree({"pyproject.toml": project, "uv.lock": lock})

    run = cli("pin", "4.6.2,0.6.4", root)

    assert run.code == 0
    assert "`uv lock" in run.out
    assert (root / "uv.lock").read_text() == lock


def test_nothing_is_written_through_a_link_or_an_include(cli, tree, tmp_path):
    outside = tmp_path / "requirements.txt"
    outside.write_text(OLD)
    root = tree({"requirements.txt": f"-r ../requirements.txt\n-r out/requirements.txt\n{OLD}"})
    (root / "out").symlink_to(tmp_path)
    (root / "requirements-linked.txt").symlink_to(outside)

    run = cli("pin", "4.6.2,0.6.4", root)

    assert outside.read_text() == OLD
    assert all(f"- {place}:" in run.out for place in ("requirements.txt:1", "requirements.txt:2"))


def test_a_link_inside_the_repository_stays_a_link(cli, tree):
    root = tree({"shared/requirements.txt": OLD})
    (root / "requirements.txt").symlink_to("shared/requirements.txt")

    cli("pin", "4.6.2,0.6.4", root)

    assert (root / "requirements.txt").is_symlink()
    assert (root / "requirements.txt").read_text() == NEW


def test_work_saved_since_the_project_was_read_is_kept(tree):
    root = tree({"requirements.txt": OLD})
    project = open_project(root)
    tree({"requirements.txt": f"numpy\n{OLD}"})

    assert write_pins(project, Pins.parse("4.6.2,0.6.4")) == ["requirements.txt"]
    assert (root / "requirements.txt").read_text() == f"numpy\n{NEW}"


@pytest.mark.parametrize(
    ("pair", "text", "words"), [("4.6.x", OLD, "is not a pair"), ("1,2", "numpy", "nothing to pin")]
)
def test_bad_input_is_named(cli, tree, pair, text, words):
    run = cli("pin", pair, tree({"requirements.txt": text}))

    assert run.code == 2
    assert words in run.err


def test_the_constraints_file_is_started_and_kept_fresh(cli, tree):
    root = tree({"requirements.txt": OLD})

    cli("pin", "4.6.0,0.6.1", root, "--constraints")
    tree({"requirements.txt": NEW})
    stale = cli("check", root, "--format=json")
    cli("pin", "4.6.2,0.6.4", root)

    assert f"stale-constraints error {CONSTRAINTS}:2" in places(stale)
    assert (root / CONSTRAINTS).read_text().splitlines()[1:] == NEW.replace("[cu13]", "").split()
    assert cli("check", root).code == 0


@pytest.mark.parametrize("existing", [{}, {"ci/c.txt": b"numpy<3\r\nquack-kernels==0.5.0"}])
def test_fix_completes_a_configured_constraints_file(cli, tree, existing):
    root = tree(
        {"requirements.txt": NEW, "pinsync.toml": 'constraints-file = "ci/c.txt"'} | existing
    )

    assert cli("check", root).code == 1
    assert cli("check", root, "--fix").code == 0
    if existing:
        expected = b"numpy<3\r\nquack-kernels==0.6.4\r\nnvidia-cutlass-dsl==4.6.2\r\n"
        assert (root / "ci/c.txt").read_bytes() == expected


def test_the_constraints_file_is_not_made_through_a_link(cli, tree, tmp_path):
    root = tree({"requirements.txt": OLD})
    (root / "constraints").symlink_to(tmp_path)

    assert cli("pin", "4.6.2,0.6.4", root, "--constraints").code == 2
    assert list(tmp_path.iterdir()) == [root]
    assert (root / "requirements.txt").read_text() == OLD


@pytest.mark.parametrize(
    ("installer", "words", "separator"),
    [
        ("pip", ["install", "--isolated", "--ignore-installed"], "-"),
        ("uv", ["pip", "install", "--no-config", "--no-cache", "--python", sys.executable], "=="),
    ],
)
def test_real_installers_obey_the_constraints_file(
    cli, tree, tmp_path, installer, words, separator
):
    pytest.importorskip(installer)
    root = tree({"requirements.txt": OLD})
    cli("pin", "4.6.2,0.6.4", root, "--constraints")
    for version in ("4.6.2", "4.6.3"):
        build_wheel(tmp_path, "nvidia-cutlass-dsl", version)
    for version in ("0.6.4", "0.6.5"):
        build_wheel(tmp_path, "quack-kernels", version, ["nvidia-cutlass-dsl"])
    options = ["--dry-run", "--no-index", "--find-links", tmp_path, "-c", root / CONSTRAINTS]

    done = subprocess.run(
        [sys.executable, "-m", installer, *words, *options, "--target=x", "quack-kernels"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    assert done.returncode == 0, done.stdout
    assert f"dsl{separator}4.6.2" in done.stdout
    assert f"kernels{separator}0.6.4" in done.stdout
