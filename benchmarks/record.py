"""What `pinsync record` costs a vLLM engine, as ratios in one run.

    python benchmarks/record.py

It needs a GPU with 80 GB, a dozen idle cores, and vLLM in this interpreter. Three plain and three
recorded engines of examples/vllm-calls start at the same moment, each with empty kernel caches.
Then they take turns to decode. Each engine's time is shown, since two alike can differ too.
"""

import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ENGINE = Path(__file__).parents[1] / "examples" / "vllm-calls" / "engine.py"
CACHES = ("HOME", "XDG_CACHE_HOME", "TMPDIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
ENGINES_OF_EACH_KIND = 3
ROUNDS = 30
TOKENS = 128
MARK = "seconds: "


def serve() -> None:
    """Answers once it has made its first tokens, and then each line with one decoding's time."""
    example = runpy.run_path(str(ENGINE))
    engine = example["start"]()
    example["generate"](engine, TOKENS)
    print(f"\n{MARK}0", flush=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        example["generate"](engine, TOKENS)
        print(f"\n{MARK}{time.perf_counter() - started}", flush=True)


class Engine:
    def __init__(self, prefix: list[str], folder: str) -> None:
        started = time.perf_counter()
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-P", str(Path(__file__).resolve()), "--serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | dict.fromkeys(CACHES, folder),
        )
        self._answer()
        self.start_seconds = time.perf_counter() - started

    def decode(self) -> float:
        print(file=self.process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> float:
        for line in self.process.stdout:
            if line.startswith(MARK):
                return float(line.removeprefix(MARK))
        sys.exit("the engine ended")


def main() -> None:
    prefixes = [[], [sys.executable, "-m", "pinsync", "record", "--"]] * ENGINES_OF_EACH_KIND
    with tempfile.TemporaryDirectory() as top:
        folders = [tempfile.mkdtemp(dir=top) for _ in prefixes]
        with ThreadPoolExecutor(len(prefixes)) as pool:
            engines = list(pool.map(Engine, prefixes, folders))
        rounds = [[engine.decode() for engine in engines] for _ in range(ROUNDS)]
        for engine in engines:
            engine.process.communicate()
    starts = [engine.start_seconds for engine in engines]
    decodings = [statistics.median(times) for times in zip(*rounds, strict=True)]
    report("start, to the first tokens", starts, 1.15)
    report(f"decoding {TOKENS} tokens", decodings, 1.05)


def report(what: str, seconds: Sequence[float], target: float) -> None:
    """`seconds` has plain and recorded engines by turns."""
    plain, recorded = seconds[::2], seconds[1::2]
    ratio = statistics.median(recorded) / statistics.median(plain)
    print(f"{what}: {ratio:.3f}x (target {target}x)")
    for kind, times in (("plain", plain), ("recorded", recorded)):
        print(f"  {kind:8}", *(f"{time:8.3f} s" for time in times))


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
