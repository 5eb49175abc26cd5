"""These tests stand alone, so that the release which they describe can run them too:

OLD/.venv/bin/pytest tests/promises --confcutdir tests/promises -m ""
"""

import pytest
from promises.outside import ModelService


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def model(state, monkeypatch):
    with ModelService() as service:
        for name, value in service.variables.items():
            monkeypatch.setenv(name, value)
        yield service
