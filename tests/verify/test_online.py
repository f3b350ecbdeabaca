from pinsync.model.pair import DSL, QUACK
from tests.support.index import build_wheel


def test_verify_proves_the_stack_that_check_finds_online(stack):
    build_wheel(stack.wheels, "plugin", "1", [f"{DSL}==4.6.3", f"{QUACK}==0.6.3"])
    extra = "[project]\nname = 'a'\n[project.optional-dependencies]\nfast = ['plugin']\n"
    (stack.repository / "pyproject.toml").write_text(extra)
    words = ["--online", "--target=sm_100", *stack.sources]
    assert "pinsync verify --online" in stack.run("check", "--require=compiled", *words).out
    assert stack.run("verify", *words).code == 0
    assert stack.run("check", "--require=compiled", *words).code == 0
