import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.checkout import git_environment

CHECKOUT = Path(__file__).parents[1]
PAGES = sorted(
    page
    for glob in ("README.md", "docs/**/*.md", "examples/*/README.md")
    for page in CHECKOUT.glob(glob)
)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_manual_shows_the_shipped_matrix(cli, tmp_path):
    table = cli("matrix", tmp_path, "--format", "markdown").out
    assert table.count("\n") > 13
    assert table in (CHECKOUT / "docs/reference/matrix.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.wheels
def test_the_tutorial_works_as_it_is_typed(tmp_path):
    text = (CHECKOUT / "docs/tutorial.md").read_text()
    env = git_environment()
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    folder, output = tmp_path, ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "text":
            assert [line for line in block.splitlines() if line.strip() not in output] == []
        else:
            command = ["bash", "-ec", block]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
            folder, output = tmp_path / "demo", done.stdout + done.stderr
            assert done.returncode == int("# exits with 1" in block), output
