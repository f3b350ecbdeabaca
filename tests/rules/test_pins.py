import pytest

from tests.rules.support import findings, fixed, pins, problems, pyproject

DSL = "nvidia-cutlass-dsl"


@pytest.mark.parametrize("loose", ["", ">=0.6.4", "~=0.6.4", "==0.6.*", ">=0.6.4,<=0.6.4"])
def test_a_loose_member_is_an_error_and_is_fixed(tree, loose):
    root = tree({"requirements.txt": pins(quack=loose)})
    assert problems(root) == ["error loose-pin requirements.txt:2"]
    assert fixed(root) == {"requirements.txt": pins()}


def test_half_a_pair_may_be_a_range(tree):
    assert problems(tree({"requirements.txt": f"{DSL}>=4.6\n"})) == []


def test_a_ci_script_does_not_make_a_library_declare_both(tree):
    root = tree({"requirements.txt": f"{DSL}>=4.7\n", "ci.sh": "pip install quack-kernels==0.6.4"})
    assert problems(root) == []


def test_halves_in_two_files_make_a_pair(tree):
    root = tree({"requirements.txt": f"{DSL}==4.6.0", "k/requirements.txt": "quack-kernels==0.6.3"})
    assert problems(root) == ["error known-bad k/requirements.txt:1"]
    assert fixed(root)["requirements.txt"] == f"{DSL}==4.6.2"


def test_drift_blames_the_component_and_shows_the_root(tree):
    root = tree(
        {
            "python/pyproject.toml": pyproject(*pins().split()),
            "examples/requirements.txt": pins("==4.6.0", "==0.6.1"),
        }
    )
    first, second = (each for each in findings(root) if each.rule == "drift")
    assert (str(first.location), str(second.location)) == (
        "examples/requirements.txt:1",
        "examples/requirements.txt:2",
    )
    assert first.location.excerpt == f"{DSL}==4.6.0"
    assert str(first.related[0].location) == "python/pyproject.toml:4"
    assert fixed(root) == {"examples/requirements.txt": pins()}


def test_the_root_can_be_named(tree):
    root = tree({"requirements.txt": pins(), "k/requirements.txt": pins("==4.6.0", "==0.6.1")})
    assert list(fixed(root, root="k/requirements.txt")) == ["requirements.txt"]


def test_other_spellings_of_one_version_do_not_drift(tree):
    root = tree({"requirements.txt": pins(), "k/requirements.txt": pins("==4.6.2.0", "===0.6.4")})
    assert problems(root) == []


@pytest.mark.parametrize(
    ("first", "second", "drifts"),
    [
        ("platform_machine == 'x86_64'", "platform_machine == 'aarch64'", False),
        ("platform_machine == 'x86_64'", "platform_machine != 'x86_64'", False),
        ("python_version < '3.12'", "python_full_version >= '3.12.0'", False),
        ("sys_platform == 'linux'", "platform_system == 'Windows'", False),
        ("platform_machine != 'x86_64'", "platform_machine != 'aarch64'", True),
        ("python_version <= '3.12'", "python_version >= '3.12'", True),
        ("sys_platform == 'linux'", "platform_machine == 'aarch64'", True),
    ],
)
def test_disjoint_markers_do_not_drift(tree, first, second, drifts):
    root = tree({"requirements.txt": f"{DSL}==4.6.2; {first}\n{DSL}==4.6.0; {second}\n"})
    assert problems(root) == (["error drift requirements.txt:2"] if drifts else [])


def test_each_platform_has_a_pair_of_its_own(tree):
    x86, arm = "; platform_machine == 'x86_64'", "; platform_machine == 'aarch64'"
    sound = pins(f"==4.8.0{x86}", f"==0.6.5{x86}")
    root = tree({"requirements.txt": sound + pins(f"==4.6.0{arm}", f"==0.6.3{arm}")})
    assert problems(root) == ["error known-bad requirements.txt:4"]
    assert fixed(root)["requirements.txt"] == sound + pins(f"==4.6.2{arm}", f"==0.6.4{arm}")


def test_exclusive_extras_do_not_drift(tree):
    extras = f'[project.optional-dependencies]\nA = ["{DSL}==4.6.2"]\nb_c = ["{DSL}==4.6.0"]\n'
    conflict = '[tool.uv]\nconflicts = [[{ extra = "a" }, { extra = "b-c" }]]\n'
    assert problems(tree({"pyproject.toml": pyproject(more=extras + conflict)})) == []
    assert problems(tree({"pyproject.toml": pyproject(more=extras)})) == [
        "error drift pyproject.toml:7"
    ]


def test_another_platforms_root_is_judged_alone_and_is_not_pinned(tree):
    root = tree(
        {
            "pyproject.toml": pyproject(*pins().split()),
            "pyproject_cpu.toml": pyproject(*pins("==4.6.0", "==0.6.1").split()),
            "pyproject_xpu.toml": pyproject(*pins("==4.6.0", "==0.6.3").split()),
        }
    )
    assert problems(root) == ["error known-bad pyproject_xpu.toml:5"]
    assert list(fixed(root, "4.8.0,0.6.5")) == ["pyproject.toml"]


def test_a_constraints_file_can_hold_the_only_versions(tree):
    root = tree({"requirements.txt": pins("", "", "-c pins.txt"), "pins.txt": pins()})
    assert problems(root) == []
    assert list(fixed(root, "4.8.0,0.6.5")) == ["pins.txt"]


def test_libs_follow_the_dsl_even_from_an_earlier_line(tree):
    root = tree({"requirements.txt": f"{DSL}-libs-cu13==4.6.0\n" + pins()})
    assert problems(root) == ["error drift requirements.txt:1"]
    assert fixed(root)["requirements.txt"] == f"{DSL}-libs-cu13==4.6.2\n" + pins()


def test_flashinfer_is_a_group_and_keeps_its_local_label(tree):
    text = "flashinfer-python==0.6.14\nflashinfer-cubin==0.6.14\nflashinfer-jit-cache=={}+cu130\n"
    assert problems(tree({"requirements.txt": text.format("0.6.14")})) == []
    root = tree({"requirements.txt": text.format("0.6.13")})
    assert problems(root) == ["error drift requirements.txt:3"]
    assert fixed(root)["requirements.txt"] == text.format("0.6.14")


def test_users_add_groups(tree):
    root = tree(
        {
            "pinsync.toml": '[groups]\njax = ["jax", "jaxlib", "jax-cuda*"]\n',
            "requirements.txt": "jax==0.5.0\njaxtyping==1\n",
            "Dockerfile": "RUN pip install jax_cuda12_plugin==0.4.0\n",
        }
    )
    assert problems(root) == ["error drift Dockerfile:1"]
    assert fixed(root) == {"Dockerfile": "RUN pip install jax_cuda12_plugin==0.5.0\n"}


def test_a_lost_cuda_extra(tree):
    files = {"requirements/cuda.txt": pins("[cu13]==4.6.2"), "requirements/k.txt": pins()}
    assert problems(tree(files)) == []
    root = tree({"requirements/all.txt": "-r cuda.txt\n-r k.txt\n"})
    assert problems(root) == ["warning lost-cuda-extra requirements/k.txt:1"]


def test_an_override_drops_the_extra(tree):
    override = f'[tool.uv]\noverride-dependencies = ["{DSL}==4.6.2"]\n'
    root = tree({"pyproject.toml": pyproject(f"{DSL}[cu13]==4.6.2", more=override)})
    assert problems(root) == ["warning lost-cuda-extra pyproject.toml:7"]


def test_one_fix_settles_drift_inside_a_bad_root(tree):
    root = tree({"requirements.txt": pins("==4.6.0", "==0.6.3", f"{DSL}==4.6.3")})
    fixed(root)
    assert problems(root) == []
