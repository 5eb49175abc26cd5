import pytest


@pytest.fixture
def found(put, server):
    """Writes the files, and gives each hit as `path:line symbol`."""

    def search(files, query, **arguments):
        for name, text in files.items():
            put(name, text)
        hits = server.call("search_code", {"query": query, **arguments})["results"]
        return [f"{hit['path']}:{hit['line']} {hit['symbol']}".strip() for hit in hits]

    return search
