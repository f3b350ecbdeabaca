"""The base's settings are the floor of a change that moves the stack."""

import pytest

STRICT = 'targets = ["sm_100"]\nrequire = "compiled"\nrequire-kernels = 1\n'
WEAKENINGS = {
    "removes probe 't'": ("pinsync.toml", '[probes.t]\npytest = ["tests"]\n', ""),
    "removes sm_100 from the targets": ("pinsync.toml", '"sm_100"', '"sm_90"'),
    "takes probe 't' off sm_100": ("pinsync.toml", "pytest =", 'targets = ["sm_90"]\npytest ='),
    "lowers `require` for sm_100": ("pinsync.toml", 'require = "compiled"\n', ""),
    "lowers `require-kernels`": ("pinsync.toml", "kernels = 1", "kernels = 0.5"),
    "excludes gemm.py": ("pinsync.toml", "[probes", 'exclude = ["gemm.py"]\n[probes'),
    "ignores every rule in *": (
        "pinsync.toml",
        "[probes",
        'ignores = [{path = "*", reason = "x"}]\n[probes',
    ),
    "ignores unproven-bump": (
        "requirements.txt",
        "quack",
        "# pinsync: ignore[unproven-bump] x\nquack",
    ),
    "takes what `-k norm` deselects": ("pinsync.toml", '"tests"', '"tests", "-k", "norm"'),
    "takes tests/test_k.py::test_gemm": ("tests/test_k.py", "def test_gemm(): ...\n", ""),
}


def weakenings(repository):
    run = repository.run("check", "--format=json")
    found = (each for each in run.json["findings"] if each["rule"] == "weakened-proof")
    return [f"{each['severity']}: {each['message']}" for each in found]


@pytest.mark.parametrize("deed", WEAKENINGS)
def test_it_is_a_warning_alone_and_an_error_with_an_unproven_bump(repository, deed):
    repository.edit("pinsync.toml", 'targets = ["sm_100"]\n', STRICT).commit()

    [alone] = weakenings(repository.edit(*WEAKENINGS[deed]))
    repository.edit("requirements.txt", "9.0", "9.1").edit("requirements.txt", "1.0", "1.1")
    [with_bump] = weakenings(repository)

    assert alone.startswith(f"warning: this change {deed}")
    assert with_bump.startswith(f"error: this change moves the stack and also {deed}")


def test_a_bump_that_meets_the_bases_demands_may_weaken_them(repository):
    repository.prove().commit().bump().prove().edit(*WEAKENINGS["removes probe 't'"])

    assert repository.new_findings() == (0, ["weakened-proof warning"])


def test_an_exclusion_does_not_hide_the_bump(repository):
    repository.write({"pyproject.toml": "[project]\nname = 'a'\n"})
    repository.prove().commit().bump()
    repository.edit("pinsync.toml", "[probes", 'exclude = ["requirements.txt"]\n[probes')

    assert "unproven-bump error" in repository.new_findings()[1]


def test_a_test_may_be_renamed_with_a_bump_but_not_dropped(repository):
    repository.prove().commit().bump()

    repository.prove(without=["gemm"], product=repository.built("gemm"))
    assert repository.new_findings() == (0, [])
    repository.prove(without=["gemm"])
    assert weakenings(repository) == [
        "error: this change moves the stack and also takes test_gemm out of probe 't'"
    ]


def test_a_parameter_set_may_not_go_with_a_bump(repository):
    repository.prove(gemm=repository.built("gemm")._replace(figures={"sets": 2})).commit()

    assert repository.bump().prove().new_findings() == (1, ["weakened-proof error"])


def test_a_probe_whose_files_go_with_a_bump_is_an_error(repository):
    repository.write({"p.py": "def go(): ..."})
    repository.edit("pinsync.toml", "[probes", 'probes.f.function = "p.py:go"\n[probes').commit()
    repository.edit("pinsync.toml", 'probes.f.function = "p.py:go"\n', "").bump().prove()
    (repository.root / "p.py").unlink()

    assert repository.new_findings() == (1, ["weakened-proof error"])


def test_adopting_pinsync_weakens_nothing(repository):
    settings = (repository.root / "pinsync.toml").read_text()
    (repository.root / "pinsync.toml").unlink()
    repository.commit().write({"pinsync.toml": f'policy = "range"\n{settings}'})

    assert weakenings(repository) == []
