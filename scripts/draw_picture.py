"""Draws the README's picture from a real run of the gate, on a kernel with too many threads.

python scripts/draw_picture.py
"""

import io
import os
import pty
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from pinsync.report.page import WIDTH

CHECKOUT = Path(__file__).parents[1]
PICTURE = CHECKOUT / "docs/check.svg"
PINSYNC = [sys.executable, "-m", "pinsync"]
GIT = ["git", "-c", "user.name=pinsync", "-c", "user.email=pinsync@example.org"]
SHOWN = ["check", "--base", "HEAD", "--verify"]
# rich's own template loads a font from the web.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: monospace; font-size: {char_height}px; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def prove_then_break(folder: Path) -> None:
    for name in ("scale.py", "test_scale.py", "requirements.txt"):
        shutil.copy(CHECKOUT / "examples/own-probe" / name, folder)
    for command in (
        [*GIT, "init", "--quiet"],
        [*PINSYNC, "init", "--yes", "--target", "B200"],
        [*PINSYNC, "verify", "--probe", "tests"],
        [*GIT, "add", "--all"],
        [*GIT, "commit", "--quiet", "--message", "Prove the kernel"],
    ):
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    kernel = folder / "scale.py"
    kernel.write_text(kernel.read_text().replace("THREADS = 128", "THREADS = 2048"))


def as_on_a_terminal(folder: Path) -> str:
    """The output is short enough to wait in the terminal's buffer."""
    reader, writer = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    done = subprocess.run([*PINSYNC, *SHOWN], cwd=folder, env=env, stdout=writer)
    if done.returncode != 1:
        sys.exit(f"the gate exited with {done.returncode}, where it should have refused the edit")
    return os.read(reader, 65536).decode().replace("\r\n", "\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        prove_then_break(Path(folder))
        output = as_on_a_terminal(Path(folder))
    console = Console(record=True, width=WIDTH, file=io.StringIO(), color_system="truecolor")
    console.print(Text(f"$ pinsync {' '.join(SHOWN)}", style="bold green"))
    console.print(Text.from_ansi(output.rstrip()))
    PICTURE.write_text(console.export_svg(title="", code_format=TEMPLATE, unique_id="check"))


if __name__ == "__main__":
    main()
