import os
import shutil

import pytest
from hypothesis import settings as hypothesis_settings

from sayso.settings.options import OPTIONS

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not shutil.which(program):
                stop = pytest.fail if os.environ.get("CI") else pytest.skip
                stop(f"{program} is not installed")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own settings, keys and state."""
    for option in OPTIONS.values():
        if option.variable:
            monkeypatch.delenv(option.variable, raising=False)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("SAYSO_HOME", str(folder))
    return folder


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder
