import fcntl
import itertools

import pytest
import torch

from pinsync_kernels.api import Bounds, Case, Context, Trial
from pinsync_kernels.harness import numerics, timing
from pinsync_kernels.targets import TARGETS
from tests.kernels import fake_compiler
from tests.kernels.fake_compiler import build, cubin


@pytest.fixture
def run(monkeypatch):
    run_case = fake_compiler.runner(monkeypatch)

    def run(builder, launches=True, **options):
        context = Context(TARGETS["sm_90"], launches)
        return run_case(Case("case", builder, **options), context)

    return run


def double(x):
    return 2 * x


def never(*_arguments):
    raise AssertionError("this needs a GPU")


def trial_of(kernel, output=None, **options):
    def builder(_context):
        x, compiled = torch.randn(1000), build(kernel, output)
        return Trial(lambda: compiled(x), **{"reference": lambda: 2 * x, **options})

    return builder


def test_a_right_kernel_ran_and_is_named_with_its_figures(run):
    outcome = run(trial_of(double, cubin(functions=[(168, 16)])), deterministic=True)
    assert (outcome.verdict, outcome.kernels) == ("ran", ("double",))
    assert outcome.figures == {
        "registers": 168,
        "spill_bytes": 16,
        "shared_bytes": 0,
        "threads": 32,
        "relative_error": 0,
        "cosine": 1,
        "time_us": 1,
    }


def test_with_no_gpu_nothing_is_launched(run):
    assert run(trial_of(never, reference=never), launches=False).verdict == "compiled"


def test_with_no_gpu_host_code_sees_the_target(run):
    def builder(_context):
        assert torch.cuda.get_device_capability() == (9, 0)
        x = torch.randn(4, 8, device="cuda")[:, :2].t().contiguous()
        assert x.is_cuda
        assert x.shape == (2, 4)
        return trial_of(double)(_context)

    assert run(builder, launches=False).verdict == "compiled"


@pytest.mark.parametrize("launches", [False, True])
@pytest.mark.parametrize(
    ("output", "reason"),
    [(b"", "no kernel"), (cubin(code=b""), "no kernel"), (cubin(100), "sm_100")],
    ids=["no cubin", "no code", "another target"],
)
def test_without_machine_code_for_the_target_nothing_passes(run, launches, output, reason):
    outcome = run(lambda _context: build(double, output) and Trial(list), launches)
    assert outcome.verdict == "inconclusive"
    assert reason in outcome.error


def test_without_a_reference_a_case_is_only_compiled(run):
    assert run(trial_of(double, reference=None)).verdict == "compiled"


def test_outputs_from_a_fallback_are_no_pass(run):
    def builder(_context):
        build(double)
        return Trial(lambda: torch.ones(3), lambda: torch.ones(3))

    assert run(builder).verdict == "inconclusive"


def all_but_last(x, out=None):
    out = torch.empty_like(x) if out is None else out
    out[:-1] = 2 * x[:-1]
    return out


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (lambda x: 2.02 * x, "relative error 0.01 "),
        (lambda x: 0 * x, "cosine 0.0000000"),
        (lambda x: (2 * x).index_fill(0, torch.tensor([5]), torch.inf), "1 of 1000"),
        (all_but_last, "1 of 1000"),
        (lambda x: 2 * x.add_(1), "relative error"),
    ],
    ids=["scale", "zeros", "infinity", "unwritten", "overwritten input"],
)
def test_wrong_numbers_fail(run, kernel, reason):
    outcome = run(trial_of(kernel))
    assert (outcome.verdict, outcome.stage) == ("failed", "numerics")
    assert reason in outcome.error


def test_a_given_output_is_poisoned_even_if_it_held_the_answer(run):
    def builder(_context):
        x, kernel = torch.randn(8), build(all_but_last)
        out = 2 * x
        return Trial(lambda: kernel(x, out), lambda: 2 * x, outputs=[out])

    assert run(builder).stage == "numerics"


def test_the_cosine_can_fail_alone(run):
    bounds = Bounds(relative_error=0.1, cosine=0.99999, why="")
    outcome = run(trial_of(lambda x: 2 * x + 0.02, bounds=bounds))
    assert outcome.figures["relative_error"] < 0.1
    assert outcome.stage == "numerics"


def test_the_worst_seed_decides(run):
    outcome = run(trial_of(lambda x: (2.02 if torch.initial_seed() == 1 else 2) * x), seeds=3)
    assert (outcome.stage, outcome.figures["relative_error"]) == ("numerics", 0.01)


@pytest.mark.parametrize(("deterministic", "verdict"), [(False, "ran"), (True, "failed")])
def test_only_a_deterministic_case_must_repeat_its_bits(run, deterministic, verdict):
    launches = itertools.count()
    builder = trial_of(lambda x: 2 * x + 1e-6 * next(launches))
    assert run(builder, deterministic=deterministic).verdict == verdict


@pytest.mark.parametrize(
    "reference",
    [
        lambda: 1 / 0,
        lambda: torch.ones(1),
        lambda: torch.zeros(1000),
        lambda: torch.full([1000], torch.nan),
        list,
    ],
    ids=["raises", "shape", "zeros", "nan", "empty"],
)
def test_a_broken_reference_blames_no_package(run, reference):
    assert run(trial_of(double, reference=reference)).verdict == "inconclusive"


def test_figures_follow_their_definitions_and_take_the_worst_output():
    exact, output, reference = (torch.tensor(x) for x in ([1.0], [3.0, 4.0], [4.0, 3.0]))
    figures = numerics.compare([exact, output], [exact, reference]).figures()
    assert figures == {"relative_error": round(2 / 7, 3), "cosine": 24 / 25}


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float8_e4m3fn"])
def test_poison_is_nan_in_each_type(dtype):
    with numerics.poisoned([]):
        assert torch.empty(3, 2, dtype=getattr(torch, dtype)).float().isnan().all()


def test_one_interrupted_sample_moves_neither_time_nor_noise():
    assert timing.summarise([9, 10, 10, 11, 5000]) == {"time_us": 10, "time_noise_us": 1.48}


def test_the_wait_for_a_turn_to_time_ends(tmp_path):
    lock = tmp_path / "lock"
    with lock.open("w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with timing.turn(lock, 0.02) as alone:
            assert not alone
    with timing.turn(lock, 0.02) as alone:
        assert alone


def test_a_check_that_launches_no_kernel_is_no_run(run):
    def builder(_context):
        build(double)(1)
        return Trial(lambda: torch.ones(3), checks_itself=True)

    assert run(builder).verdict == "compiled"


def test_with_no_gpu_an_import_may_ask_about_one(run):
    def importing(_context):
        assert torch.cuda.get_device_properties(0).major == 9

    assert run(importing, launches=False, has_kernels=False).verdict == "compiled"
