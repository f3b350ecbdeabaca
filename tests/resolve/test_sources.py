"""Settings of indexes. The example hosts are only compared, never contacted."""

import sys
from datetime import UTC, datetime, timedelta

import pytest

from pinsync.index.client import default_index
from pinsync.index.places import DEFAULT_INDEX
from pinsync.model.cutoffs import parse_cutoff
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins

A, B, C = (f"https://{name}.example/simple" for name in "abc")
GOOD = Pins.parse("4.6.2,0.6.4")


@pytest.fixture
def configured(resolver, monkeypatch, tmp_path):
    """Gives the Sources for pip's and uv's files and variables, and our settings and options."""

    def read(*words, pip=None, uv=None, ours="", **variables):
        for name, content in (("PIP_CONFIG_FILE", pip), ("UV_CONFIG_FILE", uv)):
            if content is not None:
                (tmp_path / name).write_bytes(content.encode())
                variables[name] = str(tmp_path / name)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return resolver({"pinsync.toml": ours}, *words).catalog.sources

    # PIP_CONFIG_FILE does not hide the machine's own files.
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    monkeypatch.setattr("pinsync.index.layer._ETC", tmp_path / "etc")
    monkeypatch.setattr("sys.prefix", str(tmp_path / "prefix"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    return read


def places(sources):
    return [place[:2] for place in sources.places]


def test_with_no_settings_there_is_the_default_index(configured):
    assert places(configured()) == [(DEFAULT_INDEX, "index")]


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        (["--index-url", A], {"ours": f'index-url = "{B}"'}),
        ([], {"ours": f'index-url = "{A}"', "UV_DEFAULT_INDEX": B}),
        ([], {"UV_DEFAULT_INDEX": A, "UV_INDEX_URL": B, "PIP_INDEX_URL": C}),
        ([], {"PIP_INDEX_URL": A, "uv": f'index-url = "{B}"'}),
        ([], {"uv": f'index-url = "{B}"\n[pip]\nindex-url = "{A}"'}),
        ([], {"uv": f'[[index]]\nurl = "{A}"\ndefault = true', "pip": f"[global]\nindex-url={B}"}),
        ([], {"pip": f"[install]\nindex-url = {A}\n[global]\nindex-url = {B}"}),
        ([], {"pip": f"\ufeff[global]\r\nIndex_URL:   {A}  \r\n"}),
        ([], {"uv": f'\ufeffindex-url = "{A}"\r\n'}),
        (["--index-url", A], {"PIP_NO_INDEX": "1"}),
    ],
)
def test_the_strongest_place_names_the_index(configured, words, settings):
    assert places(configured(*words, **settings)) == [(A, "index")]


def test_lists_add_up_but_a_variable_of_pip_replaces_its_file(configured, tmp_path):
    pip = f"[global]\nextra-index-url =\n  {B}\n  {C}\nfind-links = /hidden\n"
    sources = configured("--extra-index-url", A, pip=pip, PIP_FIND_LINKS=str(tmp_path))
    assert places(sources) == [
        (tmp_path.as_uri(), "links"),
        (DEFAULT_INDEX, "index"),
        *((url, "extra") for url in (A, B, C)),
    ]


def test_no_index_leaves_the_links(configured, tmp_path):
    sources = configured("--find-links", tmp_path, pip="[global]\nno-index = yes")
    assert places(sources) == [(tmp_path.as_uri(), "links")]


def test_the_kinds_of_uv_index(configured, tmp_path):
    uv = f"""index = [
        {{ url = "{A}" }}, {{ url = "{B}", explicit = true }}, {{ url = "flat", format = "flat" }},
    ]"""
    assert places(configured(uv=uv, UV_INDEX=f"mine={C}")) == [
        (C, "first"),
        (A, "first"),
        ((tmp_path / "flat").as_uri(), "first"),
        (DEFAULT_INDEX, "index"),
    ]


def test_the_files_of_the_user_and_of_the_project_are_found(
    resolver, configured, monkeypatch, tree
):
    root = tree(
        {
            "home/pip/pip.conf": f"[global]\nextra-index-url = {C}",
            "home/uv/uv.toml": f'index-url = "{B}"\noffline = true',
            "uv.toml": f'index-url = "{A}"',
        }
    )
    monkeypatch.delenv("PIP_CONFIG_FILE")
    monkeypatch.delenv("UV_NO_CONFIG")
    sources = configured(XDG_CONFIG_HOME=str(root / "home"), HOME=str(root))
    assert (places(sources), sources.offline) == ([(A, "index"), (C, "extra")], True)


@pytest.mark.parametrize(
    "settings",
    [
        {"pip": "index-url = https://me:s3cret@a.example"},
        {"uv": "index-url = https://me:s3cret@a.example"},
        {"uv": "index = 3"},
        {"PIP_TIMEOUT": "soon"},
        {"PIP_TIMEOUT": "-1"},
        {"UV_INDEX": "undefined"},
        {"UV_INDEX_STRATEGY": "unsafe"},
        {"uv": "exclude-newer-package = 3"},
        {"PIP_INDEX_URL": "ftp://a.example/t/s3cret/simple?key=s3cret"},
        {"UV_EXCLUDE_NEWER": "P1M"},
        {"UV_EXCLUDE_NEWER": "9999999999 days"},
        {"UV_EXCLUDE_NEWER": "yesterday"},
        {"ours": 'find-links = ["absent"]'},
    ],
)
def test_a_wrong_setting_is_an_input_error(configured, settings):
    with pytest.raises(InputError) as refusal:
        configured(**settings)
    assert "s3cret" not in str(refusal.value)


def test_a_stronger_place_can_switch_the_cutoff_off(configured):
    assert configured(uv='exclude-newer = "2026-08-05"').exclude_newer is not None
    assert configured(UV_EXCLUDE_NEWER="false").exclude_newer is None


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(resolver, index, monkeypatch):
    monkeypatch.setenv("PIP_PROXY", "gopher://me:s3cret@127.0.0.1")
    with pytest.raises(InputError, match="proxy") as refusal:
        resolver({}, "--index-url", index.url).candidate(GOOD)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "age",
    [
        *("7 days", "1 Week", "P7D", "168h", "1 wk ago", "-7d", "6d 24:00:00", "P6DT23H60M"),
        *("6 days, 23 hrs 60 minutes", "6d23,5h1800s", "604800000ms"),
    ],
)
def test_a_cutoff_may_be_an_age(age):
    assert abs(datetime.now(UTC) - parse_cutoff(age) - timedelta(days=7)) < timedelta(minutes=1)


@pytest.mark.parametrize(
    ("strategy", "quack"), [("first-index", "0.6.1"), ("unsafe-best-match", "0.6.3")]
)
def test_an_index_of_uv_hides_later_ones(resolver, index, serve, monkeypatch, strategy, quack):
    private = serve(login="me:p@ss")
    private.add(QUACK, "0.6.1")
    monkeypatch.setenv("UV_INDEX", f"our-own={private.url}")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "p@ss")
    monkeypatch.setenv("UV_INDEX_STRATEGY", strategy)
    opened = resolver({"requirements.txt": f"{DSL}==4.6.0\n{QUACK}\n"}, "--index-url", index.url)
    assert opened.installed_core() == Pins.parse(f"4.6.0,{quack}")


def test_an_extra_index_may_answer_403_for_what_it_lacks(resolver, index, serve):
    extra = serve()
    extra.fail("/simple/", *[403] * 20)
    opened = resolver({}, "--index-url", index.url, "--extra-index-url", extra.url)
    assert opened.candidate(GOOD).pins == GOOD


@pytest.mark.parametrize(
    ("path", "manifest"),
    [
        ("requirements.txt", f"--extra-index-url URL\n{DSL}==4.6.2\n"),
        ("pyproject.toml", f'[project]\ndependencies=["{DSL}"]\n[[tool.uv.index]]\nurl = "URL"\n'),
    ],
)
def test_an_index_in_a_manifest_is_contacted_only_on_request(
    resolver, index, serve, path, manifest
):
    files, empty = {path: manifest.replace("URL", index.url)}, serve()
    with pytest.raises(ResolutionError, match="--manifest-indexes"):
        resolver(files, "--index-url", empty.url).candidate(GOOD)
    assert index.requests == []
    assert resolver(files, "--index-url", empty.url, "--manifest-indexes").candidate(GOOD).wheels


def test_a_package_with_an_index_of_its_own_is_named_when_taken_elsewhere(
    resolver, index, serve, capsys
):
    own = serve()
    manifest = f"""project.dependencies = ["{QUACK}"]
    tool.uv.sources.quack_kernels.index = "own"
    tool.uv.index = [{{ name = "own", url = "{own.url}", explicit = true }}]"""
    resolver({"pyproject.toml": manifest}, "--index-url", index.url).candidate(GOOD)
    assert own.requests == []
    assert f"takes {QUACK} from an index of its own" in capsys.readouterr().err


def test_a_manifests_main_index_takes_the_place_of_the_default_one(resolver, configured):
    files = {"requirements.txt": f"--index-url {A}\n{DSL}\n"}
    assert places(resolver(files, "--manifest-indexes").catalog.sources) == [(A, "index")]


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_active_environment_has_a_pip_conf(configured, tree, variable):
    root = tree({"env/pip.conf": f"[global]\nindex-url = {A}"})
    assert places(configured(pip="", **{variable: str(root / "env")})) == [(A, "index")]


def test_the_environment_of_the_named_python_comes_before_the_active_one(configured, tree):
    files = {"named/pip.conf": A, "active/pip.conf": B}
    root = tree({path: f"[global]\nindex-url = {url}" for path, url in files.items()})
    (root / "named/bin").mkdir()
    (root / "named/bin/python").symlink_to(sys.executable)
    sources = configured("--python", root / "named", pip="", VIRTUAL_ENV=str(root / "active"))
    assert places(sources) == [(A, "index")]


def test_the_cutoff_of_a_project_in_a_folder_applies_unasked(resolver):
    manifest = f'project.dependencies = ["{DSL}"]\ntool.uv.exclude-newer = "2026-08-05T12:00:00Z"'
    sources = resolver({"python/pyproject.toml": manifest}).catalog.sources
    assert sources.cutoff(DSL) == datetime(2026, 8, 5, 12, tzinfo=UTC)


def test_a_date_of_pip_leaves_out_that_day(configured):
    cutoff = configured(PIP_UPLOADED_PRIOR_TO="2026-08-05").exclude_newer
    assert cutoff == datetime(2026, 8, 5).astimezone()


def test_the_default_index_is_the_one_that_uv_has_without_settings(monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", A)
    url = default_index()
    assert (url[:8], url[-7:], url == A) == ("https://", "/simple", False)
