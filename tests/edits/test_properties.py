"""A repository is written from a template, so the bytes that a fix must leave are known."""

import configparser
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from pinsync.edits.pin import apply
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.repository.project import open_project
from pinsync.rules.run import check
from tests.support.checkout import contents

PAIR = Pins.parse("4.6.2,0.6.4")
FORMS = {
    "requirements.txt": "# café\n{0}  # 0.6.1 was slow\n\tnumpy==4.6.0\n{1}",
    "pyproject.toml": "[project]\nname = 'part'\ndependencies = ['é', '{0}', # ✓\n  '{1}']\n",
    "setup.cfg": "[options]\ninstall_requires =\n    {0}\n    {1}\n",
    "setup.py": "é = 1; setup(install_requires=['{0}',\n    '{1}'])\n",
    "environment.yml": "dependencies:\n  - pip:\n      - {0}\n      - '{1}'  # é\n",
    "Dockerfile": "RUN echo é && pip install '{0}' \\\n    '{1}'\n",
    "install.sh": "pip install --no-deps '{0}' '{1}'\n",
}
PARSERS = {
    "pyproject.toml": tomllib.loads,
    "setup.cfg": lambda text: configparser.ConfigParser().read_string(text),
    "setup.py": lambda text: compile(text, "setup.py", "exec"),
}
STALE = {
    DSL: [("==", "4.6.0"), (">=", "4.5.2"), ("~=", "4.6.0"), ("==", "4.6.*"), ("==", "4.6.2")],
    QUACK: [("==", "0.6.1"), (">=", "0.5,<0.7"), (">", "0.6"), ("==", "0.6.4")],
}


class Pin(NamedTuple):
    name: str
    spelling: str
    gaps: tuple[str, str]
    old: tuple[str, str]
    marker: str

    def text(self, fixed):
        operator, version = ("==", PAIR.packages[self.name]) if fixed else self.old
        return f"{self.spelling}{self.gaps[0]}{operator}{self.gaps[1]}{version}{self.marker}"

    def plain(self):
        return self._replace(spelling=self.name, gaps=("", ""))


class File(NamedTuple):
    form: str
    pins: tuple[Pin, Pin]
    bom: str
    ending: str

    def data(self, fixed):
        text = FORMS[self.form].format(*(pin.text(fixed) for pin in self.pins))
        return (self.bom + text.replace("\n", self.ending)).encode()

    def plain(self):
        return File(self.form, tuple(pin.plain() for pin in self.pins), "", "\n")


def pin_of(name):
    spellings = [name, name.upper(), name.replace("-", "_"), name.title().replace("-", ".")]
    gap = st.sampled_from(["", " ", "  "])
    return st.builds(
        Pin,
        st.just(name),
        st.sampled_from([*spellings, f"{name}[cu13]", f"{name} [ cu13 ]"]),
        st.tuples(gap, gap),
        st.sampled_from(STALE[name]),
        st.sampled_from(["", ' ; python_version >= "3.10"']),
    )


FILES = st.lists(
    st.builds(
        File,
        st.sampled_from(list(FORMS)),
        st.tuples(pin_of(DSL), pin_of(QUACK)).flatmap(st.permutations),
        st.sampled_from(["", "\ufeff"]),
        st.sampled_from(["\n", "\r\n"]),
    ),
    min_size=1,
    max_size=3,
)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=80)
ROOT = {"requirements.txt": b"nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n"}


def layout(files, fixed=False):
    return {f"part{n}/{file.form}": file.data(fixed) for n, file in enumerate(files)}


def project_in(folder, files):
    for path, data in files.items():
        Path(folder, path).parent.mkdir(exist_ok=True)
        Path(folder, path).write_bytes(data)
    return open_project(Path(folder))


def errors(project):
    return [(f.rule, *f.location[:2]) for f in check(project) if f.severity == "error"]


@SEEDED
@given(FILES, st.sampled_from([None, PAIR]))
def test_a_fix_keeps_all_other_bytes_parses_and_leaves_check_clean(files, pair):
    with TemporaryDirectory() as folder:
        project = project_in(folder, ROOT | layout(files))

        apply(project, pair)

        after = contents(project.root)
        assert after == ROOT | layout(files, fixed=True)
        for path, data in after.items():
            PARSERS.get(Path(path).name, str)(data.decode("utf-8-sig"))
        assert errors(open_project(project.root)) == []
        assert apply(project, pair).changes == []


@SEEDED
@given(FILES)
def test_how_a_file_is_typed_changes_neither_the_findings_nor_the_fix(files):
    def outcome(variant):
        with TemporaryDirectory() as folder:
            project = project_in(folder, layout(variant) | {"requirements.txt": b""})
            found = errors(project)
            moves = [(d.name, *d.location[:2], version) for d, version in apply(project).moves]
            assert apply(project).changes == []
            return found, moves

    assert outcome(files) == outcome([file.plain() for file in files])
