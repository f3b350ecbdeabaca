from itertools import product

from pinsync_kernels.probes.parameters import Spread

SETS = [{"size": size, "mode": mode} for size, mode in product(range(40), "abcde")]


def run(is_skipped=lambda choice: False):
    """Each mode has a kernel of its own."""
    kernels, ran = set(), []
    spread = Spread(SETS, 2, kernels.__len__)
    for position in spread:
        if is_skipped(SETS[position]):
            spread.skipped()
        else:
            kernels.add(SETS[position]["mode"])
            ran.append(position)
    return kernels, ran


def test_a_spread_reaches_each_kernel_in_few_sets():
    kernels, ran = run()
    assert (kernels, len(ran), ran[0]) == (set("abcde"), 5 + 2, 0)
    assert run()[1] == ran


def test_a_skipped_set_is_no_repeat():
    assert run(lambda choice: choice["size"] != 39)[0] == set("abcde")
