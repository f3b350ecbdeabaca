"""What makes a case stale, through the worker's real notes but with no compiler."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import pinsync_kernels
from pinsync.evidence.checkout import Checkout
from pinsync.evidence.inputs import has_read, portable
from pinsync.model.probes import ProjectProbe
from pinsync.verify.executor import Task
from pinsync.verify.notes import case_inputs, listing_inputs
from pinsync_kernels.worker import collection

WATCHED = """
import json, os, sys, sysconfig
from pathlib import Path
from pinsync_kernels.inputs import READ, watch

sys.path.insert(0, os.getcwd())
watch(Path.cwd(), [sysconfig.get_path("stdlib"), {kernels!r}])
READ.write_to(os.open(os.devnull, os.O_WRONLY))
{program}
READ.finish()
print(json.dumps(READ.notes))
"""
PYTEST = """
import pytest
from pinsync_kernels.inputs.pytest_plugin import CollectionNotes
pytest.main({words}, plugins=[CollectionNotes(is_listing={is_listing})])
"""
KERNELS = str(Path(pinsync_kernels.__file__).parents[1])
PROBE = ProjectProbe("own", pytest=("tests",))


def observe(root, program, *, inputs_of=case_inputs, probe=PROBE):
    started = time.time_ns()
    variables = {"PYTHONPATH": KERNELS, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-B", "-c", WATCHED.format(kernels=KERNELS, program=program)],
        cwd=root,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    task = Task("key", None, None, Path(), 1, probe, root)
    inputs = inputs_of(json.loads(done.stdout.splitlines()[-1]), task, started)
    assert Checkout(root, probe).changed(inputs) == []
    return inputs


def is_stale_after(root, inputs, path, old, new):
    """With no `old`, the file is new. It is put back afterwards."""
    file = root / path
    before = file.read_text() if old else None
    assert not old or old in before
    made = [folder for folder in file.parents if not folder.exists()]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(before.replace(old, new, 1) if old else new)
    is_stale = not Checkout(root, PROBE).holds(inputs)
    if old:
        file.write_text(before)
    else:
        file.unlink()
    for folder in made:
        folder.rmdir()
    return is_stale


def check_edits(root, inputs, *, fresh, stale):
    assert [edit for edit in fresh if is_stale_after(root, inputs, *edit)] == []
    assert [edit for edit in stale if not is_stale_after(root, inputs, *edit)] == []


CODE = '''"""Kernels."""
import inspect

TILE = 64  # a comment


def reads_body(function):
    inspect.getsource(function)
    return function


def reads_bytecode(function):
    function.__code__.co_names
    return function


def called(n=1):
    def nested():
        return "never runs"
    return n + 2


def idle(n=3):
    return n + 4


def generator():
    yield 5


@reads_body
def decorated():
    return 6


@reads_bytecode
def disassembled():
    return 7


def compiled():
    return 8


def rewritten():
    return 9


class Gemm:
    def used(self):
        return 10

    def unused(self):
        return 11
'''
USES_CODE = """
import k, linecache, threading
thread = threading.Thread(target=k.called)
thread.start(), thread.join()
k.generator(), k.Gemm().used()
READ.note_function(k.compiled)
first = k.rewritten.__code__.co_firstlineno
source = "\\n" * (first - 1) + "".join(linecache.getlines(k.__file__)[first - 1 : first + 1])
exec(compile(source, k.__file__, "exec"), {})
"""


def test_a_case_depends_on_module_level_code_and_the_functions_that_it_reached(tree):
    root = tree({"k.py": CODE, "other.py": "A = 1\n"})
    program = f"exec(compile({USES_CODE!r}, 'compiler', 'exec'), {{'READ': READ}})"
    inputs = observe(root, program)
    check_edits(
        root,
        inputs,
        fresh=[
            ("k.py", "# a comment", "# another\n\n\n"),
            ("k.py", "Kernels.", "Other words."),
            ("k.py", "n + 2", "(n\n        + 2)  # why"),
            ("k.py", "n + 4", "n * 4"),
            ("k.py", "return 11", "return 12"),
            ("other.py", "1", "2"),
        ],
        stale=[
            ("k.py", "64", "32"),
            ("k.py", "n + 2", "n + 2.0"),
            ("k.py", "never runs", "other"),
            ("k.py", "n=3", "n=undefined"),
            ("k.py", "return n + 4", "break"),
            ("k.py", "return n + 4", "return ("),
            ("k.py", "yield 5", "raise KeyError"),
            *(("k.py", f"return {n}\n", "return 0\n") for n in (6, 7, 8, 9, 10)),
        ],
    )
    assert has_read(inputs, "k.py")
    assert not has_read(inputs, "other.py")


@pytest.mark.parametrize(
    "escape",
    [
        "os.fork() or (k.idle(), os._exit(0)); os.wait()",
        "type(k.idle)(k.idle.__code__.replace(co_name='copy'), {})(1)",
        "import inspect; inspect.getsource(k)",
        "print(json.dumps(READ.notes), flush=True); os._exit(0)",
    ],
)
def test_where_calls_cannot_be_seen_all_the_code_counts(tree, escape):
    root = tree({"k.py": CODE})
    inputs = observe(root, f"import k; {escape}")
    fresh, stale = [("k.py", "# a comment", "")], [("k.py", "n + 4", "n * 4")]
    check_edits(root, inputs, fresh=fresh, stale=stale)


SEARCHES = """
import glob, importlib.util, os, pathlib, subprocess, sys, colorsys, tabnanny
import package.present

os.path.exists("configs/sm_100.json")
pathlib.Path("extra").is_dir()
os.path.getsize("table.bin")
os.makedirs("tuned", exist_ok=True)
glob.glob("tuned/*.json")
if not os.path.exists("results"):
    os.mkdir("results")
os.listdir("results")
importlib.util.find_spec("package.optional")
try:
    import fast
except ImportError:
    pass
open("script.py").read()
subprocess.run(["cat", "kernel.cu"], capture_output=True)
sys.path.append("../common")
import sibling
sibling.used()
"""


def test_a_case_depends_on_what_it_looked_for_anywhere_in_the_checkout(tree):
    names = ("package/__init__.py", "package/present.py", "tuned/a.json")
    files = {f"app/{name}": "" for name in names} | {
        ".git/HEAD": "",
        "app/p.py": SEARCHES,
        "app/table.bin": "1",
        "app/kernel.cu": "// one",
        "app/script.py": "# one",
        "common/sibling.py": "def used(): return 1\ndef unused(): return 2\n",
    }
    root = tree(files) / "app"
    new_files = [
        *("configs/sm_100.json", "extra/any", "tuned/b.json", "package/optional.py"),
        *("fast.py", "fast/__init__.py", "colorsys.py", "package/present/__init__.py"),
        *("sibling.py", "results/stored.json"),
    ]
    check_edits(
        root,
        observe(root, "import p"),
        fresh=[
            *((name, None, "") for name in ("README.md", "new.py", "configs/sm_90.json")),
            ("tuned/__pycache__/a.pyc", None, ""),
            ("../common/sibling.py", "2", "3"),
        ],
        stale=[
            *((name, None, "") for name in new_files),
            ("table.bin", "1", "12"),
            ("kernel.cu", "one", "two"),
            ("script.py", "one", "two"),
            ("../common/sibling.py", "1", "3"),
        ],
    )


def test_another_python_process_may_import_anything(tree):
    program = "import subprocess, sys; subprocess.run([sys.executable, '-SBc', 'import k'])"
    root = tree({"p.py": program, "k.py": "A = 1"})
    inputs = observe(root, "import p")
    check_edits(root, inputs, fresh=[("README.md", None, "")], stale=[("k.py", "1", "2")])


HASHES = """
import hashlib, pathlib

def fingerprint():
    digest = hashlib.sha256()
    for file in sorted(pathlib.Path("library").rglob("*")):
        if file.is_file():
            digest.update(file.read_bytes())

def checksum():
    digest = hashlib.sha256()
    digest.update(pathlib.Path("library/pinned.py").read_bytes())
"""


def test_a_fingerprint_of_a_packages_source_does_not_tie_a_case_to_all_of_it(tree):
    files = ("library/unused.py", "library/pinned.py", "library/table.json")
    root = tree({"p.py": HASHES} | dict.fromkeys(files, "1"))
    check_edits(
        root,
        observe(root, "import p; p.fingerprint(); p.checksum()"),
        fresh=[("library/unused.py", "1", "2"), ("library/new.py", None, "")],
        stale=[
            ("library/pinned.py", "1", "2"),
            ("library/table.json", "1", "2"),
            ("library/new.json", None, ""),
        ],
    )


VARIABLES = """
import os
os.getenv("MY_TILE"), "MY_FLAG" in os.environ, os.environ["MY_TOKEN"], os.environ.get("HOME")
os.environ.get("CI")

def knobs():
    return [name for name in dict(os.environ) if name.startswith(("KNOB_", "OTHER_"))]
knobs()
"""


def test_a_case_depends_on_the_variables_that_it_read_and_stores_no_value(tree, monkeypatch):
    for name, value in (("MY_TILE", "small"), ("MY_TOKEN", "first-secret"), ("RUN_NUMBER", "1")):
        monkeypatch.setenv(name, value)
    root = tree({"p.py": VARIABLES})
    inputs = observe(root, "import p")
    assert "small" not in str(inputs)

    def is_stale_with(name, stored):
        with monkeypatch.context() as patch:
            patch.setenv(name, "another")
            return not Checkout(root).holds(stored)

    names = ("MY_TILE", "MY_FLAG", "KNOB_STAGES", "CI", "MY_TOKEN", "HOME", "RUN_NUMBER")
    assert [name for name in names if is_stale_with(name, inputs)] == list(names[:4])
    assert [name for name in names if is_stale_with(name, portable(inputs))] == list(names[:3])


TESTS = """
import pytest

SIZES = [1, 2]

@pytest.fixture
def data():
    return 3

@pytest.mark.parametrize("n", [n for n in SIZES])
def test_other(n):
    assert n + 4

class TestGroup:
    def test_member(self):
        assert 5

@pytest.mark.skipif(False, reason="never")
def test_it(data):
    assert 6
"""
OTHER_TEST = TESTS[TESTS.index("@pytest.mark.param") : TESTS.index("class")]
GROUP = TESTS[TESTS.index("class") : TESTS.index("@pytest.mark.skipif")]
TEST_FILES = {
    "tests/test_a.py": TESTS,
    "pyproject.toml": "project.version = '1'\n[tool.pytest.ini_options]\nxfail_strict = true\n",
}
SETUP_EDITS = [
    ("tests/conftest.py", None, ""),
    ("tests/__init__.py", None, ""),
    ("pytest.ini", None, ""),
    ("pyproject.toml", "true", "false"),
]


def test_other_tests_come_and_go_without_making_a_test_stale(tree):
    root, file = tree(TEST_FILES), "tests/test_a.py"
    words = ["-p", "no:cacheprovider", f"{file}::test_it"]
    check_edits(
        root,
        observe(root, PYTEST.format(words=words, is_listing=False)),
        fresh=[
            (file, OTHER_TEST, ""),
            (file, GROUP, ""),
            (file, "n + 4", "n"),
            (file, "class", "@pytest.mark.parametrize('n', [1])\ndef test_new(n): pass\nclass"),
            ("tests/test_new.py", None, ""),
            ("pyproject.toml", "'1'", "'2'"),
        ],
        stale=[
            (file, "return 3", "return 0"),
            (file, "assert 6", "assert 0"),
            (file, "False", "True"),
            (file, "for n in SIZES", "for n in UNDEFINED"),
            *SETUP_EDITS,
        ],
    )


def test_the_list_of_tests_depends_on_their_files_and_not_on_their_bodies(tree):
    root, file = tree(TEST_FILES), "tests/test_a.py"
    words = ["-p", "no:cacheprovider", "--collect-only", "tests"]
    inputs = observe(root, PYTEST.format(words=words, is_listing=True), inputs_of=listing_inputs)
    check_edits(
        root,
        inputs,
        fresh=[(file, "assert 6", "assert 0"), ("tests/notes.txt", None, "")],
        stale=[(file, OTHER_TEST, ""), ("tests/deep/new_test.py", None, ""), *SETUP_EDITS],
    )
    assert not Checkout(root, PROBE._replace(pytest=("tests", "."))).holds(inputs)


def test_sources_count_for_every_case_but_their_comments_do_not(tree):
    root = tree({"k.py": CODE, "k.cu": "// one"})
    inputs = observe(root, "", probe=PROBE._replace(sources=("k.*",)))
    stale = [("k.py", "n + 4", "n"), ("k.cu", "one", "two")]
    check_edits(root, inputs, fresh=[("k.py", "# a comment", "")], stale=stale)


def test_a_file_that_changes_while_the_case_runs_leaves_it_stale(tree):
    root = tree({"k.py": "A = 1\n"})
    task = Task("key", None, None, Path(), 1, PROBE, root)
    notes = {"module:k.py": Checkout(root).content("k.py"), "imported:k.py": "", "finished:": ""}
    (root / "k.py").write_text("A = 2\n")
    assert Checkout(root).changed(case_inputs(notes, task, 0)) == ["k.py"]


@pytest.mark.parametrize("function", ["test_it", None])
def test_only_a_whole_collection_is_kept_for_another_checkout(tmp_path, monkeypatch, function):
    monkeypatch.chdir(tmp_path)
    collection.keep({"tests": {"case": ["/one/tests/a.py", function, ["id"]]}}, Path("/one"))
    expected = function and {"tests": {"case": ["/two/tests/a.py", function, ["id"]]}}
    assert collection.recall(Path("/two")) == expected
