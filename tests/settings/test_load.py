import pytest

from pinsync.model.errors import InputError
from pinsync.model.settings import Group, Settings
from pinsync.model.targets import TARGETS
from pinsync.repository.settings.load import load_settings

EVERYTHING = """\
policy = "range"
root = "./python/pyproject.toml"
exclude = ["docs/", "third_party\\\\old", "./build"]
targets = ["B200", "9.0", "sm_100a"]
require = { H100 = "ran", sm_100 = "compiled" }
cuda = "cu12"
evidence = "ci/evidence.json"
constraints-file = "ci/pins.txt"
with = ["flash-attn-4==4.0.0b19"]
index-url = "https://index.example/simple"
extra-index-urls = ["https://more.example/simple"]
find-links = ["wheels", "https://wheels.example/"]
ignores = [
    { rule = "drift", path = "legacy/*", reason = "frozen" },
]
groups.engine = ["My_Engine", "my-engine-*"]

[probes.attention]
function = "ci/probe.py:cases"
requires = ["einops"]
requires-no-deps = ["sglang==0.5.17"]
sources = ["kernels/**/*.py"]
python-path = ["python"]
targets = ["103"]
"""


def error_of(root):
    with pytest.raises(InputError) as caught:
        load_settings(root)
    return str(caught.value)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"pinsync.toml": ""},
        {"pyproject.toml": "[project]\nname = 'pinsync'\n"},
        {"pyproject.toml": "[tool.pinsync]\n"},
    ],
)
def test_no_settings_give_the_defaults(tree, files):
    assert load_settings(tree(files)) == Settings()


def test_every_setting_is_read(tree):
    root = tree({"pinsync.toml": EVERYTHING})

    settings = load_settings(root)

    assert settings._replace(ignores=(), probes=()) == Settings(
        policy="range",
        root="python/pyproject.toml",
        exclude=("docs/", "third_party/old", "/build"),
        groups=(Group("engine", ("my-engine", "my-engine-*")),),
        targets=("sm_90", "sm_100"),
        named_targets=frozenset({"sm_90", "sm_100"}),
        products=(("sm_100", ""),),
        require={"sm_90": "ran", "sm_100": "compiled"},
        cuda=("cu12",),
        evidence="ci/evidence.json",
        constraints_file="ci/pins.txt",
        with_requirements=("flash-attn-4==4.0.0b19",),
        index_url="https://index.example/simple",
        extra_index_urls=("https://more.example/simple",),
        find_links=(str(root / "wheels"), "https://wheels.example/"),
    )
    [ignore], [probe] = settings.ignores, settings.probes
    assert ignore[:3] == ("drift", "legacy/*", "frozen")
    assert str(ignore.location) == "pinsync.toml:14"
    assert probe[:8] == (
        "attention",
        "ci/probe.py:cases",
        (),
        ("einops",),
        ("sglang==0.5.17",),
        ("kernels/**/*.py",),
        ("python",),
        ("sm_103",),
    )


def test_crlf_and_a_bom_change_nothing(tree):
    plain = load_settings(tree({"pinsync.toml": EVERYTHING}))

    assert (
        load_settings(tree({"pinsync.toml": "\ufeff" + EVERYTHING.replace("\n", "\r\n")})) == plain
    )


@pytest.mark.parametrize(
    "text",
    [
        '[tool.pinsync.probes.value]\npytest = ["-k", "a or b", "t.py::x"]',
        '[tool]\npinsync = { probes = { value = { pytest = ["-k", "a or b", "t.py::x"] } } }',
        'tool.pinsync.probes.value.pytest = ["-k", "a or b", "t.py::x"]',
    ],
)
def test_any_toml_spelling_works_in_pyproject(tree, text):
    [probe] = load_settings(tree({"pyproject.toml": text})).probes

    assert (probe.name, probe.pytest) == ("value", ("-k", "a or b", "t.py::x"))


def test_ignores_may_be_an_array_of_tables(tree):
    entry = '[[tool.pinsync.ignores]]\nrule = "drift"\nreason = "frozen"\n'

    ignores = load_settings(tree({"pyproject.toml": entry * 2})).ignores

    assert [ignore.location.line for ignore in ignores] == [1, 4]


def test_one_level_is_required_of_every_target(tree):
    settings = load_settings(tree({"pinsync.toml": 'require = "ran"'}))

    assert settings.require == dict.fromkeys(TARGETS, "ran")
    assert settings.named_targets == set()


def test_a_level_for_one_target_names_it(tree):
    settings = load_settings(tree({"pinsync.toml": 'require.sm_120 = "ran"'}))

    assert (settings.targets, settings.named_targets) == (TARGETS, {"sm_120"})


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('\npolcy = "range"', 2, "`polcy` is not a setting; did you mean `policy`?"),
        ('Index_URL = "x"', 1, "did you mean `index-url`?"),
        ("zzz = 1", 1, "choose from constraints-file, cuda,"),
        ('policy = "ranges"', 1, "did you mean `range`?"),
        ('require = { sm_90 = "run" }', 1, "did you mean `ran`?"),
        ('\n[require]\nsm_75 = "ran"', 3, "unknown target 'sm_75'"),
        ('targets = ["90"]\nrequire = { B200 = "ran" }', 2, "not among `targets`"),
        ('require = { H100 = "ran", 90 = "compiled" }', 1, "names sm_90 twice"),
        ('targets = [\n"90",\n"sm_75",\n]', 3, "unknown target 'sm_75'"),
        ("targets = []", 1, "is empty"),
        ('exclude = "docs"', 1, "must be an array"),
        ("exclude = [1]", 1, "must be a string"),
        ("[evidence]\na = 1", 2, "must be a string"),
        ('with = ["a b"]', 1, "is not a requirement"),
        ('ignores = [{ rule = "drift" }]', 1, "needs a `reason`"),
        ('ignores = [{ rule = "drift", reason = " " }]', 1, "is empty"),
        ('ignores = [{ reason = "all" }]', 1, "a `rule`, a `path` or both"),
        ('groups.one = ["a"]', 1, "at least two"),
        ('groups.one = ["a==1", "b"]', 1, "not a package's name"),
        ('[probes.a]\nfuncton = "a.py:f"', 2, "did you mean `function`?"),
        ('[probes.a]\nfunction = "a.f"', 2, "path/to/file.py:function"),
        ('[probes.a]\nrequires = ["x"]', 2, "either `function` or `pytest`"),
        ('[probes.fa4]\nfunction = "a.py:f"', 2, "built-in probe"),
        ('[probes."a/b"]\nfunction = "a.py:f"', 2, "named only with"),
        ('[tool.pinsync]\npolicy = "range"', 2, "at the top of the file"),
        ('exclude = ["../x"]', 1, "not a path inside the repository"),
        ("\npolicy = ", 2, "invalid TOML"),
        ('evidence = "../evidence.json"', 1, "not a path inside the repository"),
        ('constraints-file = "/etc/pins.txt"', 1, "not a path inside the repository"),
        ('[probes.a]\nfunction = "a/../../a.py:f"', 2, "not a path inside the repository"),
        ('[probes.a]\npytest = ["../tests::a"]', 2, "not a path inside the repository"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(tree, text, line, words):
    message = error_of(tree({"pinsync.toml": text}))

    assert message.startswith(f"pinsync.toml:{line}: ")
    assert words in message


def test_a_path_may_not_leave_through_a_link(tree, tmp_path):
    root = tree({"pinsync.toml": 'evidence = "out/evidence.json"'})
    (root / "out").symlink_to(tmp_path)

    assert "through a link" in error_of(root)


def test_settings_in_both_files_are_refused(tree):
    root = tree(
        {"pinsync.toml": 'cuda = "cu12"', "pyproject.toml": '[tool.pinsync]\ncuda = "cu13"'}
    )

    assert error_of(root).startswith("pyproject.toml:2: `tool.pinsync` and pinsync.toml both")


def test_another_encoding_is_named(tree):
    assert "UTF-8" in error_of(tree({"pinsync.toml": 'cuda = "cu12"'.encode("utf-16")}))
