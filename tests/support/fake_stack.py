"""The real pinsync, uv and worker, over tiny wheels and scripted cases.

stack = FakeStack(tmp_path).script({"fa4/plain": "succeed", "fa4/paged": "segfault"})
stack.verify("--pair", "4.6.2,0.6.4").verdicts
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import pinsync_kernels
from pinsync.evidence.lookup import read_records
from tests.support.index import build_wheel, stack

_PREPARE = """
from pinsync_kernels.compilers.cute_dsl import _confirm_flavour

def prepare(setup, packages):
    import cutlass, quack
    if hasattr(cutlass, "CUDA_VERSION"):
        _confirm_flavour(setup.cuda)

def start_case(scratch, packages):
    pass
"""
_RUN = "from pinsync_kernels.probes import run_case\n"


class Finished:
    def __init__(self, process):
        self.code, self.out, self.err = process.returncode, process.stdout, process.stderr

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def results(self):
        """By "probe/case"; for runs of one pair on one target."""
        return {f"{r['probe']}/{r['case']}": r for r in self.json["results"]}

    @property
    def verdicts(self):
        return {name: result["verdict"] for name, result in self.results.items()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def modules_of(name, version):
    text = f"__version__ = {version!r}\n"
    return {
        "nvidia-cutlass-dsl-libs-base": {"dsl.pth": "dsl\n", "dsl/cutlass/__init__.py": text},
        "quack-kernels": {"quack/__init__.py": text},
        "apache-tvm-ffi": {"tvm_ffi/__init__.py": text},
        "flash-attn-4": {"flash_attn/cute/__init__.py": text},
    }.get(name, {})


class FakeStack:
    def __init__(self, folder):
        self.folder = folder
        self.repository = folder / "repo"
        self.repository.mkdir(exist_ok=True)
        self.evidence = self.repository / "constraints" / "evidence.json"
        self.cache = folder / "cache"
        self.wheels = folder / "wheels"
        for name, version, requires in stack():
            build_wheel(self.wheels, name, version, requires, files=modules_of(name, version))

        venv.create(folder / "base", symlinks=True)
        self.python = folder / "base" / "bin" / "python"
        (self.site,) = (folder / "base").glob("lib/*/site-packages")
        self.put_in_base({"torch/__init__.py": "", "torch-2.11.0.dist-info/METADATA": ""})

        self.kernels = folder / "kernels" / "pinsync_kernels"
        real, skip = Path(pinsync_kernels.__file__).parent, ("__pycache__", "bundled")
        shutil.copytree(real, self.kernels, ignore=shutil.ignore_patterns(*skip))
        shutil.copy(Path(__file__).with_name("fake_probes.py"), self.kernels / "probes/__init__.py")
        (self.kernels / "worker/prepare.py").write_text(_PREPARE)
        (self.kernels / "simulated_gpu/__init__.py").write_text("")
        (self.kernels / "simulated_gpu/native_code.py").write_text("UNBUILT = []")
        (self.kernels / "harness/run.py").write_text(_RUN)

        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "UV_"))} | {
            "FAKE_STACK": str(folder),
            "PYTHONPATH": str(self.kernels.parent),
            "PINSYNC_CACHE_DIR": str(self.cache),
            "PIP_CONFIG_FILE": os.devnull,
            "UV_NO_CONFIG": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }
        self.sources = ["--python", self.python, "--offline", "--find-links", self.wheels]

    def script(self, cases):
        """Each value names a function of fake_probes, its arguments, and perhaps "@family"."""
        (self.kernels / "script.py").write_text(f"CASES = {cases!r}\n")
        return self

    def put_in_base(self, files):
        for name, text in files.items():
            (self.site / name).parent.mkdir(parents=True, exist_ok=True)
            (self.site / name).write_text(text)

    def plug_in_gpu(self, line="0, GPU-1234, NVIDIA H100, 9.0, 580.1", code=0):
        tool = self.folder / "bin" / "nvidia-smi"
        tool.parent.mkdir(exist_ok=True)
        tool.write_text(f"#!/bin/sh\necho '{line}'\nexit {code}\n")
        tool.chmod(0o755)
        self.env["PATH"] = f"{tool.parent}{os.pathsep}{os.environ['PATH']}"
        self.env.pop("CUDA_VISIBLE_DEVICES", None)

    def start(self, *words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "pinsync", *map(str, words)]
        return subprocess.Popen(command, cwd=self.repository, env=self.env, **pipes | options)

    def run(self, *words, **options):
        with self.start(*words, **options) as process:
            out, err = process.communicate(timeout=120)
        return Finished(subprocess.CompletedProcess(words, process.returncode, out, err))

    def verify_words(self, *words):
        """4.6.2 + 0.6.4 on sm_100, as JSON, unless the words say otherwise."""
        defaults = {"--pair": "4.6.2,0.6.4", "--target": "sm_100", "--format": "json"}
        absent = [word for flag in defaults if flag not in words for word in (flag, defaults[flag])]
        return ["verify", *self.sources, "--jobs", "2", *absent, *words]

    def verify(self, *words, **options):
        return self.run(*self.verify_words(*words), **options)

    def records(self):
        return read_records(self.evidence)

    def take_calls(self):
        """ "target case" for each case that was started since the last look."""
        file = self.folder / "calls"
        calls = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return calls

    def survivors(self):
        """The live processes that any of these runs started."""
        mark, found = f"FAKE_STACK={self.folder}\0".encode(), []
        for variables in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if mark in variables.read_bytes():
                    found.append(int(variables.parent.name))
        return found
