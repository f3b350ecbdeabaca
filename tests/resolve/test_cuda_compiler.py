"""A candidate with TileLang brings nvcc's wheels, all of one series."""

import pytest

from pinsync.model.members import cuda_compiler

CCCL = "nvidia-cuda-cccl"


@pytest.fixture
def wheels_for(resolver, index):
    index.add("tilelang", "0.1.12")

    def solve(requirements, *requires):
        opened = resolver({"requirements.txt": requirements}, "--index-url", index.url)
        candidate = opened.candidate(opened.installed_core(), requires=requires)
        return {wheel.name: str(wheel.version) for wheel in candidate.wheels}

    return solve


def publish(index):
    for name in cuda_compiler().wheels:
        for version in ("13.0.48", "13.0.88", "13.2.86", "13.5.79"):
            index.add(name, version)
    for version in ("13.0.85", "13.1.115", "13.3.5"):
        index.add(CCCL, version)


@pytest.mark.parametrize(
    ("requires", "version", "headers"),
    [([], "13.0.88", "13.0.85"), (["nvidia-cuda-nvcc==13.2.86"], "13.2.86", "13.1.115")],
)
def test_the_wheels_are_in_step(wheels_for, index, requires, version, headers):
    publish(index)
    wheels = wheels_for("tilelang==0.1.12", *requires)
    assert {wheels[name] for name in cuda_compiler().wheels} == {version}
    assert wheels[CCCL] == headers


def test_a_stack_with_no_tilelang_gets_none(wheels_for, index):
    publish(index)
    assert wheels_for("nvidia-cutlass-dsl==4.6.2").keys().isdisjoint(cuda_compiler().wheels)


def test_a_source_that_lacks_them_is_named_and_the_rest_goes_on(wheels_for, capsys):
    assert wheels_for("tilelang==0.1.12") == {"tilelang": "0.1.12"}
    assert "going on without the CUDA compiler's wheels" in capsys.readouterr().err
