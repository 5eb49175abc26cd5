import textwrap

import pytest


@pytest.fixture
def put(workspace):
    """Writes a file, by its path from the workspace or its whole path."""

    def write(name, text):
        path = workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(text).encode())
        return path

    return write
