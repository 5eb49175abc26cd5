import pytest

from sayso.protocol.results import result_text


@pytest.fixture
def model(server):
    """Makes a call as a model does, and gives the text that the model would read."""

    def use(tool, **arguments):
        result = server.call(tool, arguments, mode="full", conversation="c", call="call_1")
        return result_text(tool, result)

    return use
