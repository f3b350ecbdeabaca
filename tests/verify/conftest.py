import pytest

from tests.support.fake_stack import FakeStack

ALL_FAMILIES = {
    "import/pair": "succeed",
    "quack/fp8": "succeed@fp8-gemm",
    "quack/w4a16": "succeed@w4a16",
    "fa4/plain": "succeed@attention",
}


@pytest.fixture
def stack(tmp_path, tmp_path_factory):
    stack = FakeStack(tmp_path).script(ALL_FAMILIES)
    # Otherwise each test's worker would compile the standard library again.
    bytecode = tmp_path_factory.getbasetemp() / "bytecode"
    bytecode.mkdir(exist_ok=True)
    stack.cache.mkdir()
    (stack.cache / "bytecode").symlink_to(bytecode)
    return stack
