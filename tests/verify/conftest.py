import pytest

from tests.support.fake_stack import FakeStack

ALL_FAMILIES = {
    "import/pair": "succeed",
    "quack/fp8": "succeed@fp8-gemm",
    "quack/w4a16": "succeed@w4a16",
    "fa4/plain": "succeed@attention",
}


@pytest.fixture
def stack(tmp_path):
    return FakeStack(tmp_path).script(ALL_FAMILIES)
