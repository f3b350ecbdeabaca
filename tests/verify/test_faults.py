"""A fault costs one case, blames the right party, and leaves nothing behind."""

import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.fake_stack import modules_of, wait_until
from tests.support.index import FakeIndex
from tests.support.index import stack as releases


def around(act):
    return {"fa4/before": "succeed", "fa4/faulty": act, "fa4/after": "need_sound_context"}


@pytest.mark.parametrize(
    ("act", "verdict", "stage"),
    [
        ("hang", "failed", "timeout"),
        ("leave_daemon hang", "failed", "timeout"),
        ("leave_daemon", "compiled", None),
        ("abort", "failed", "crash"),
        ("segfault", "failed", "crash"),
        ("corrupt_context", "failed", "launch"),
        ("exit_quietly", "inconclusive", None),
        ("exhaust_memory", "inconclusive", None),
        ("abort std::bad_alloc", "inconclusive", None),
        ("be_killed", "inconclusive", None),
        ("be_killed_once", "compiled", None),
        ("fill_disk", "inconclusive", None),
    ],
)
def test_a_fault_costs_one_case(stack, act, verdict, stage):
    limit = 2 if "hang" in act else 60
    run = stack.script(around(act)).verify("--timeout", limit, "--jobs", 1)
    expected = {"fa4/before": "compiled", "fa4/faulty": verdict, "fa4/after": "compiled"}
    assert run.verdicts == expected
    assert run.results["fa4/faulty"]["stage"] == stage
    assert run.code == {"compiled": 0, "failed": 1, "inconclusive": 2}[verdict]
    assert ("fa4/faulty" in stack.records()[0].cases) == (verdict != "inconclusive")
    assert stack.survivors() == []
    if stage == "timeout":
        assert " in hang\n" in Path(run.results["fa4/faulty"]["log"]).read_text()


def test_a_flood_of_output_is_cut_short(stack):
    run = stack.script(around("flood")).verify("--timeout", 2)
    log = Path(run.results["fa4/faulty"]["log"]).read_text()
    assert [verdict == "compiled" for verdict in run.verdicts.values()] == [True, False, True]
    assert log.startswith("first words")
    assert "bytes left out" in log
    assert len(log) < 300_000


def test_a_crash_is_tried_again_by_the_next_run(stack):
    stack.script(around("segfault")).verify()
    stack.take_calls()
    stack.verify()
    assert stack.take_calls() == ["sm_100 faulty"]


def test_a_lost_worker_is_inconclusive(stack):
    run = stack.script(around("kill_worker")).verify("--jobs", 1)
    assert run.code == 2
    assert "failed" not in run.verdicts.values()
    assert "fa4/after" in stack.records()[0].gaps


def test_a_disk_too_full_for_the_evidence_leaves_it_whole(stack):
    stack.script({f"fa4/case-{number}": "succeed" for number in range(400)})
    stack.verify("--probe", "fa4/case-1")
    stack.verify("--probe", "fa4/case-1", "--target", "90", "--evidence", stack.folder / "other")
    before = stack.evidence.read_bytes()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 2000,) * 2)

    run = stack.verify("--probe", "fa4/case-1", "--target", "90", preexec_fn=limit_file_size)
    assert run.code == 2
    assert "Traceback" not in run.err
    assert stack.evidence.read_bytes() == before
    assert list(stack.evidence.parent.iterdir()) == [stack.evidence]


@pytest.mark.parametrize("writer", ["shutil.copy2", "pinsync.verify.result_cache.write_atomically"])
def test_a_full_cache_disk_gets_one_line(stack, cli, monkeypatch, writer):
    def write_to_full_disk(*arguments):
        Path("/dev/full").write_text("more")

    monkeypatch.setattr(writer, write_to_full_disk)
    monkeypatch.setattr(os, "environ", stack.env)
    run = cli(*stack.verify_words(stack.repository, "--probe", "import"))
    [line] = run.err.splitlines()
    assert run.code == 2
    assert f"{stack.cache}: the disk that holds this cache is full" in line


def test_the_value_of_a_secret_is_stored_nowhere(stack):
    stack.env |= {"HUB_TOKEN": "hunter2-hunter2-hunter2", "HUB_NAME": "public-name"}
    error = "fail 401 hunter2-hunter2-hunter2 public-name hunter2-hunter..."
    stack.script({"fa4/a": error, "fa4/b": "print_environment"})
    assert stack.verify().results["fa4/a"]["error"] == "401 **** public-name ****..."
    stored = (stack.evidence, *stack.cache.glob("results/*/*"))
    assert [file for file in stored if "hunter2" in file.read_text()] == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_keeps_its_results(stack, stop):
    stack.script(around("leave_daemon hang"))
    with stack.start(*stack.verify_words("--jobs", 1)) as process:
        wait_until((stack.folder / "daemon-started").exists)
        assert "is using this cache" in stack.run("cache", "prune", "--all").err
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: not stack.survivors())
    assert list(stack.records()[0].cases) == ["fa4/before"]


def test_fifty_kills_lose_no_result_and_corrupt_no_file(stack):
    names = [f"fa4/case-{number}" for number in range(300)]
    stack.script(dict.fromkeys(names, "succeed 0.02"))
    chance, recorded = random.Random(0), set()
    started = time.monotonic()
    stack.verify("--probe", names[0], "--cache-dir", stack.folder / "trial", "--evidence", "trial")
    start_up = time.monotonic() - started
    for kill in range(50):
        stack.take_calls()
        with stack.start(*stack.verify_words(), stdout=subprocess.DEVNULL) as process:
            # Some fall while it resolves and installs; the others while results are being stored.
            if kill % 3 == 0:
                time.sleep(chance.uniform(0, start_up))
                shown = []
            else:
                shown = process.stderr.readline().split()[5:6]
                time.sleep(chance.uniform(0, 0.03))
            process.kill()
        now = {name for record in stack.records() for name in record.cases}
        assert now >= recorded | {name.removesuffix(":") for name in shown if "/" in name}
        wait_until(lambda: not stack.survivors())
        assert not recorded & {f"fa4/{call.split()[1]}" for call in stack.take_calls()}
        recorded = now
    assert stack.verify().verdicts == dict.fromkeys(names, "compiled")
    assert stack.records()[0].cases.keys() == set(names)
    assert list(stack.evidence.parent.iterdir()) == [stack.evidence]


def test_two_runs_share_a_cache_and_an_evidence_file(stack):
    stack.script({f"fa4/case-{number}": "succeed" for number in range(20)})
    runs = [stack.verify_words("--target", "90", "--target", other) for other in ("100", "120")]
    for process in [stack.start(*words) for words in runs]:
        _, err = process.communicate()
        assert process.returncode == 0, err
    counts = {record.conditions.target: len(record.cases) for record in stack.records()}
    assert counts == {"sm_90": 20, "sm_100": 20, "sm_120": 20}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 4, "proofs": {}}', "upgrade pinsync"),
        ('{"format": 1, "records": [\n<<<<<<< ours\n=======\n>>>>>>> theirs\n]}', "conflict"),
    ],
)
def test_evidence_that_cannot_be_read_is_refused_and_left_alone(stack, text, cause):
    stack.evidence.parent.mkdir()
    stack.evidence.write_text(text)
    run = stack.verify()
    assert (run.code, stack.evidence.read_text(), stack.take_calls()) == (2, text, [])
    assert cause in run.err


def test_index_credentials_appear_nowhere(stack):
    stack.script({"fa4/plain": "print_environment"})
    stack.sources = ["--python", stack.python]
    with FakeIndex(login="me:s3cret") as index:
        for name, version, requires in releases():
            index.add(name, version, requires, files=modules_of(name, version))
        stack.env["PIP_INDEX_URL"] = stack.env["MIRROR"] = index.url.replace("//", "//me:s3cret@")
        run = stack.verify()
    assert run.code == 0
    written = [file for file in (stack.evidence, *stack.cache.rglob("*")) if file.is_file()]
    assert [file for file in written if b"s3cret" in file.read_bytes()] == []
    assert "s3cret" not in run.out + run.err


def test_evidence_is_not_written_through_a_link_out_of_the_repository(stack):
    (stack.folder / "elsewhere").mkdir()
    stack.evidence.parent.symlink_to(stack.folder / "elsewhere")
    run = stack.verify()
    assert (run.code, list((stack.folder / "elsewhere").iterdir())) == (2, [])
    assert "out of the repository" in run.err
