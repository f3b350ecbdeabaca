"""`pinsync record` as a process, around real Python programs."""

import fcntl
import os
import pty
import signal
import termios

import pytest

from pinsync.calls import file
from tests.calls.programs import DSL, FAKE_DSL, KERNELS, record, start


@pytest.fixture
def program(tree):
    def write(text, **files):
        modules = {f"{name}.py": source for name, source in files.items()}
        return tree(FAKE_DSL | {"own.py": KERNELS, "serve.py": text} | modules)

    return write


def arguments(root):
    return sorted((call["arguments"] for call in file.read(root).calls), key=repr)


def test_the_program_keeps_its_output_and_exit_code(program):
    root = program("import own, sys\nprint(own.launch(1), own.launch.__doc__)\nsys.exit(7)")
    done = record(root)
    assert (done.returncode, done.stdout) == (7, "4 Launches.\n")
    assert "described 1 of 1 compile; constraints/calls.json holds 1 call, 1 new" in done.stderr
    [call] = file.read(root).calls
    assert (call["function"], call["folder"], call["kernels"]) == (
        "own:launch",
        ".",
        ["add_kernel"],
    )


def test_arguments_are_as_they_were_given_and_without_defaults(program):
    root = program("import own\nown.launch(1, 0, 'gelu', tile=(64, 32))")
    record(root)
    options = {"keywords": {"tile": {"tuple": [64, 32]}}}
    assert arguments(root) == [{"size": 1, "mode": "gelu", "options": options}]


def test_forks_spawns_threads_and_exit_handlers_are_followed(program):
    root = program("""
import atexit, multiprocessing, os, subprocess, sys, threading
import own

if __name__ == "__main__":
    for size, method in enumerate(["fork", "spawn"]):
        rank = multiprocessing.get_context(method).Process(target=own.launch, args=[size])
        rank.start()
        rank.join()
    killed = "import own, os; own.launch(0); own.launch(2); os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", killed])
    threading.Thread(target=own.launch, args=[3]).start()
    atexit.register(own.launch, 4)
""")
    assert "described 6 of 6 compiles" in record(root).stderr
    assert [each["size"] for each in arguments(root)] == [0, 1, 2, 3, 4]


def test_a_kernel_from_a_warm_cache_is_recorded(program):
    root = program("import own\nown.launch_cached(5)")
    record(root)
    assert arguments(root) == [{"size": 5}]


def test_a_step_that_has_moved_is_said_and_kept_in_the_file(program, tree):
    root = program("import own\nown.launch(1)")
    module = f"{DSL}/base_dsl/dsl.py"
    tree({module: FAKE_DSL[module].replace("compile_and_cache", "lower")})
    assert "warning: this release has no cutlass.base_dsl.dsl.BaseDSL" in record(root).stderr
    (root / "serve.py").write_text("import own\nown.launch(1)\nown.launch_cached(2)")
    assert "described 1 of 1" in record(root).stderr
    [entry] = file.read(root).undescribed
    assert "compile_and_cache, so kernels of nvidia-cutlass-dsl may be missing" in entry["reason"]


def test_recording_again_adds_and_replace_does_not(program):
    record(root := program("import own\nown.launch(1)"))
    first = (root / "constraints" / "calls.json").read_bytes()
    assert "1 call, 0 new" in record(root).stderr
    assert (root / "constraints" / "calls.json").read_bytes() == first
    assert "2 calls, 1 new" in record(program("import own\nown.launch(2)")).stderr
    record(root, "--replace")
    record(program("import own\nown.launch(object())"), "--replace")
    assert [each["size"] for each in arguments(root)] == [2]


def test_what_cannot_be_described_is_listed_and_leaks_nothing(program):
    root = program("""
import cutlass, own
own.launch(1, mode="my " + "secret")
own.launch(list(range(31337, 31400)))
own.launch(1, input_ids=[31337])
own.launch(__file__)
own.launch(lambda: 1)
cutlass.compile(own.add_kernel)
""")
    done = record(root)
    assert "described 0 of 6 compiles" in done.stderr
    for reason in ("`mode` holds text", "more than 8 numbers", "may hold tokens", "a function"):
        assert reason in done.stderr
    assert "add_kernel in serve:<module>: it is not a function" in done.stderr
    text = (root / "constraints" / "calls.json").read_text()
    assert len(file.read(root).undescribed) == 6
    assert not [secret for secret in ("secret", "31337", str(root)) if secret in text]


def test_a_script_s_function_is_recorded_if_the_script_can_be_imported(program):
    script = "import cutlass\ndef launch(size):\n    {}\n    cutlass.compile(launch)\n{}launch(3)"
    guard = "if __name__ == '__main__': "
    assert "cannot be imported" in record(program(script.format("pass", ""))).stderr
    assert (
        "assigns to its argument `size`"
        in record(program(script.format("size += 1", guard))).stderr
    )
    record(root := program(script.format("pass", guard)))
    assert [call["function"] for call in file.read(root).calls] == ["serve:launch"]


@pytest.mark.parametrize("line", ["import os, cutlass", "\ufeffimport cutlass", "import cutlass\r"])
def test_the_dsl_may_be_imported_in_any_way(program, line):
    root = program("import own\nown.launch(1)", own=KERNELS.replace("\nimport cutlass", line))
    assert "described 1 of 1" in record(root).stderr


def test_a_wheel_s_function_names_the_wheel(program, tree):
    folder = "site/nvidia_cutlass_dsl/dsl_packages"
    listing = {f"{folder}/My_Server-1.2+cu130.dist-info/RECORD": "server/ops.py,,\n"}
    tree({f"{folder}/server/ops.py": KERNELS} | listing)
    record(root := program("from server import ops\nops.launch(1)"))
    assert [call["wheel"] for call in file.read(root).calls] == ["my-server==1.2"]


def test_the_environment_is_left_as_it_was(program, tree):
    tree({"site/nvidia_cutlass_dsl/dsl_packages/sitecustomize.py": "MARK = 'theirs'"})
    root = program(
        "import own, sitecustomize, sys, sees\n"
        "print(sitecustomize.MARK, sees.names(1), [p for p in sys.path if 'pinsync-' in p])",
        sees="import cutlass # torch\ndef names(a):\n    return list(locals())",
    )
    done = record(root)
    assert done.stdout == "theirs ['a'] []\n"
    assert "kernel was compiled, so" in done.stderr
    assert not (root / "constraints").exists()
    assert not [pyc for pyc in root.rglob("*.pyc") if b"__pinsync" in pyc.read_bytes()]


WAITING = """
import own, signal, sys, time
own.launch(1)
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print("up", flush=True)
while not seen:
    time.sleep(0.01)
time.sleep(0.3)
sys.exit(len(seen))
"""


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 1), (signal.SIGTERM, 143)])
def test_signals_are_passed_on_and_the_recording_is_kept(program, sent, code):
    with start(root := program(WAITING)) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(sent)
        assert process.wait(60) == code
    assert len(arguments(root)) == 1


def test_a_terminal_s_interrupt_arrives_once(program):
    terminal, device = pty.openpty()

    def attach():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    options = {"stdin": device, "start_new_session": True, "preexec_fn": attach}
    with start(program(WAITING), **options) as process:
        assert process.stdout.readline() == "up\n"
        os.write(terminal, b"\x03")
        assert process.wait(60) == 1
    os.close(terminal)
    os.close(device)


def test_a_file_damaged_meanwhile_is_left_and_the_recording_saved(program, tmp_path):
    root = program("""
import own, os
own.launch(1)
os.mkdir("constraints")
open("constraints/calls.json", "w").write("<<<<<<<")
""")
    done = record(root, env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 2
    assert (root / "constraints" / "calls.json").read_text() == "<<<<<<<"
    [spare] = tmp_path.glob("calls-*.json")
    assert str(spare) in done.stderr
    assert len(file.load(spare.read_bytes()).calls) == 1


@pytest.mark.parametrize(
    ("words", "message"), [((), "name the program"), (("--", "no-such-program"), "not on the PATH")]
)
def test_a_missing_program_is_an_error(cli, tmp_path, words, message):
    done = cli("record", "--root", tmp_path, *words)
    assert done.code == 2
    assert message in done.err
