import re

import pytest

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL
from tests.support.index import build_wheel


@pytest.fixture(scope="session")
def stub_index(tmp_path_factory):
    """An index of empty wheels that need each other as the shipped metadata says, with dates."""
    folder, knowledge = tmp_path_factory.mktemp("index"), Knowledge()
    build_wheel(folder / f"{DSL}-libs-cu13", f"{DSL}-libs-cu13", "1")
    for name in knowledge.followed:
        for version, needs in knowledge.releases(name).items():
            needs = [f'{DSL}-libs-cu13; extra == "cu13"'] if name == DSL else list(needs)
            for extra in set(re.findall(r'extra == "(.*?)"', " ".join(needs))):
                needs[-1] += f"\nProvides-Extra: {extra}"
            if not knowledge.is_yanked(name, version):
                build_wheel(folder / name, name, version, needs)
    for project in folder.iterdir():
        uploads = knowledge.uploads.get(project.name, {})
        links = []
        for wheel in project.glob("*.whl"):
            uploaded = uploads.get(wheel.name.split("-")[1], "2020-01-01T00:00:00Z")
            links.append(f'<a href="{wheel.name}" data-upload-time="{uploaded}">{wheel.name}</a>')
        (project / "index.html").write_text("\n".join(links))
    return folder.as_uri()
